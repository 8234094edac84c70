"""Ways for a learner to go wrong. It is a module apart, so that it too must travel to a cluster."""

import os
import signal
import time
from pathlib import Path


def strike(fault):
    if fault == "raise":
        raise RuntimeError(f"no luck in {__file__}")
    if fault == "exit":
        os._exit(7)
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)


def wait_for(gate):
    """Say that a run has reached the gate, and hold it there until the test opens it."""
    if gate and not Path(gate).exists():
        Path(f"{gate}.reached").write_text(os.getcwd())
        while not Path(gate).exists():
            time.sleep(0.02)
