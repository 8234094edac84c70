"""The code and files of one call, as they travel to a cluster's worker and are used there."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from rlassay import __version__
from rlassay.workers.outcomes import WorkerError
from rlassay.workers.wire import Reply
from rlassay.workers.worker import Recipe, Worker

MOST_BYTES = 2**30


def pack(folder: Path, files: Iterable[str | Path] | Mapping[str, bytes]) -> dict[str, bytes]:
    """The content of the files, by their paths relative to `folder`."""
    if isinstance(files, Mapping):
        _check_size(sum(map(len, files.values())))
        return {PurePath(name).as_posix(): content for name, content in files.items()}
    paths = {PurePath(name) for name in files}
    if outside := [path for path in paths if path.is_absolute()]:
        raise WorkerError(f"{outside[0]} can't be sent to the cluster. Name it by a relative path.")
    _check_size(sum((folder / path).stat().st_size for path in paths))
    return {path.as_posix(): (folder / path).read_bytes() for path in sorted(paths)}


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise WorkerError(
            f"The files to send to the cluster hold {size / 2**30:.1f} GiB, and the limit is 1 GiB. "
            "Keep large data where the workers can read it, and open it by its absolute path."
        )


class Shipment:
    """Unpacks itself into a new folder and keeps warm processes there, until Dask lets go of it."""

    def __init__(self, recipe: Recipe, files: Mapping[str, bytes], version: str) -> None:
        self._recipe, self._files, self._version = recipe, files, version
        self._lock = threading.Lock()
        self._unpacked: Recipe | None = None
        self._idle: list[Worker] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipment, (self._recipe, self._files, self._version)

    def run(self, job: bytes, abandoned: Callable[[], bool], scratch: str) -> Reply:
        with self._lock:
            self._unpacked = self._unpacked or self._unpack(scratch)
            worker = self._idle.pop() if self._idle else Worker(self._unpacked)
        try:
            return worker.run(job, abandoned)
        finally:
            self._idle.append(worker)

    def _unpack(self, scratch: str) -> Recipe:
        if self._version != __version__:
            raise WorkerError(
                f"A worker has rlassay {__version__}, and this machine has {self._version}. "
                "Install the same version on both."
            )
        root = Path(tempfile.mkdtemp(prefix="rlassay-", dir=scratch)).resolve()
        weakref.finalize(self, _clear_away, self._idle, root).atexit = False
        # Deep enough that a path such as ../data/x stays inside the root.
        depth = max((PurePath(name).parts.count("..") for name in self._files), default=0)
        folder = root.joinpath(*["_"] * depth)
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self._files.items():
            path = (folder / name).resolve()
            if not path.is_relative_to(root):
                raise WorkerError(f"{name} can't be sent to the cluster. Name it by a relative path.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o700)  # it may be a simulator that the jobs start
        return replace(self._recipe, folder=str(folder))


def _clear_away(workers: list[Worker], root: Path) -> None:
    def clear() -> None:
        for worker in workers:
            worker.close()
        shutil.rmtree(root, ignore_errors=True)

    # The thread that dropped the shipment runs Dask's event loop, which must not wait.
    threading.Thread(target=clear).start()
