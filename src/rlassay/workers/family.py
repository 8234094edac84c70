"""A child process that takes its own children with it when it is killed, or when its parent is."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

# Waits for its input to close, as it does however the parent ends, and then kills its process group. A
# thread in the child could not do this, since a job stuck in compiled code never lets a thread run.
_GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class Family:
    """Starts `command` with pipes to its standard input and output."""

    def __init__(self, command: list[str], env: Mapping[str, str]) -> None:
        self._guard: Popen[bytes] | None = None
        if sys.platform != "win32":
            self._guard = Popen(_GUARD, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0)
        group = self._guard.pid if self._guard else None
        self.child = Popen(command, stdin=PIPE, stdout=PIPE, env=env, process_group=group)

    def kill(self) -> None:
        if self._guard is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.child.pid)], capture_output=True)
        elif self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        self.child.kill()

    def close(self) -> None:
        """Kill whatever is left, and release the pipes and process entries."""
        self.kill()
        for process in filter(None, (self.child, self._guard)):
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()
            process.wait()
