"""Whether what a stored episode depended on is still as it was."""

import math
import os
from collections.abc import Collection
from importlib.util import find_spec
from typing import NamedTuple

from rlassay.suites.fingerprints import (
    NAMES_A_PATH,
    STAMP,
    Load,
    file_digest,
    file_stamp,
    listing_digest,
    variable_digest,
)
from rlassay.suites.packages import Packages
from rlassay.suites.store import Origin, Store


class Present:
    """The digests of things as they are now. Each is taken once."""

    def __init__(self, folder: str, ignored: Collection[str]) -> None:
        self.folder, self.ignored = folder, ignored
        self._packages = Packages()
        self._digests: dict[tuple[str, str, bool], str] = {}

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def digest(self, load: Load) -> str:
        key = ("read" if load.kind == "named" else load.kind, load.name, load.digest.startswith(STAMP))
        if key not in self._digests:
            self._digests[key] = self._measure(load)
        return self._digests[key] or load.digest

    def nearby_files(self) -> dict[str, str]:
        """The digests taken of files by relative name. An absolute one may be another file on a cluster."""
        taken = (
            (name, it) for (kind, name, stamp), it in self._digests.items() if kind == "read" and not stamp
        )
        return {name: digest for name, digest in taken if not os.path.isabs(name)}

    def _measure(self, load: Load) -> str:
        """The digest, or nothing where this process can't tell."""
        match load.kind:
            case "read" | "named":
                return (file_stamp if load.digest.startswith(STAMP) else file_digest)(self.path(load.name))
            case "listed":
                return listing_digest(self.path(load.name), self.ignored)
            case "package":
                return self._packages.digest(load.name)
            case "variable":
                return variable_digest(os.environ.get(load.name), self.folder)
            case "module":
                return self._origin(load.name)
        return ""

    def _origin(self, module: str) -> str:
        try:
            spec = find_spec(module)
        except (ImportError, ValueError):
            return ""
        return os.path.relpath(spec.origin, self.folder) if spec and spec.origin else ""


class _Sound(NamedTuple):
    """A worker's first `loads` loads are unchanged. `change` is the next one, if it has changed."""

    loads: int
    change: str | None


class Freshness:
    """Judges stored episodes, and gathers what to tell the user about those that it judged."""

    def __init__(self, store: Store, present: Present) -> None:
        self._store, self._present = store, present
        self._workers: dict[str, _Sound] = {}
        self._written: dict[str, set[str]] = {}
        self._other_variables: dict[str, set[str]] = {}

    def change(self, origin: Origin) -> str | None:
        """What has changed since an episode ran, or None if it can be reused."""
        worker = origin.worker or ""
        if worker not in self._workers:
            self._workers[worker] = self._check(worker)
        sound = self._workers[worker]
        if (math.inf if origin.loaded is None else origin.loaded) <= sound.loads:
            return None
        return sound.change or (None if origin.loaded is None else "the record of what they loaded")

    def other_variables(self, workers: Collection[str | None]) -> list[str]:
        """The environment variables that these workers read, and that now have other values."""
        return sorted({name for worker in workers for name in self._other_variables.get(worker or "", ())})

    def _check(self, worker: str) -> _Sound:
        run, loads = worker.partition("/")[0], self._store.loads(worker)
        if run not in self._written:
            self._written[run] = self._store.written(run)
        for expected, (position, load) in enumerate(loads):
            if position != expected:
                return _Sound(expected, None)
            output = load.kind == "wrote" or (load.kind == "named" and load.name in self._written[run])
            now = load.digest if output else self._present.digest(load)
            if now.removeprefix(NAMES_A_PATH) == load.digest.removeprefix(NAMES_A_PATH):
                continue
            if load.kind == "variable" and NAMES_A_PATH not in now + load.digest:
                self._other_variables.setdefault(worker, set()).add(load.name)
            else:
                return _Sound(position, describe(load))
        return _Sound(len(loads), None)


def describe(load: Load) -> str:
    """A load in a few words, with no absolute path."""
    name = os.path.basename(load.name) if os.path.isabs(load.name) or ".." in load.name else load.name
    if load.kind == "listed":
        return "the suite's folder" if name == "." else f"the folder {name}"
    return name if load.kind in ("read", "named") else f"the {load.kind} {name}"
