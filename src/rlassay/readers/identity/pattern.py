"""`--pattern`: the user's own statement of where the names stand in a path."""

import re
from pathlib import Path

from rlassay.inputs.errors import InputError, suggest
from rlassay.readers.format import Reading
from rlassay.readers.identity.paths import stem
from rlassay.readers.logs import Log
from rlassay.records.steps import RUN_KEYS

_OTHER_NAMES = {"algo": "algorithm", "env": "task", "seed": "run"}
_MOST_FIELDS = 8


class Pattern:
    """Whole, consecutive names of a path, with `{algorithm}`, `{task}`, `{run}` and `*` for their parts."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = re.split(r"(\{[^{}]*\}|\*+)", text.removeprefix("./").strip("/"))
        self._depth = "".join(pieces).count("/") + 1
        self._roles: list[str] = []
        self._expression = re.compile("".join(map(self._translated, pieces)))
        if not self._roles or len(pieces) // 2 > _MOST_FIELDS:
            problem = f"--pattern '{text}' must have a name in braces, and at most {_MOST_FIELDS} fields"
            raise InputError(problem, remedy="Write it as in '{algorithm}/{task}_{run}'")

    def _translated(self, piece: str) -> str:
        if piece.startswith("*") or piece in ("{}", "{_}"):
            return "[^/]*"
        if not (piece.startswith("{") and piece.endswith("}")):
            return re.escape(piece)
        role = _OTHER_NAMES.get(piece[1:-1], piece[1:-1])
        if role not in RUN_KEYS:
            raise InputError(f"--pattern has no field '{piece}'", remedy=suggest(role, RUN_KEYS))
        self._roles.append(role)
        return f"(?P={role})" if self._roles.count(role) > 1 else f"(?P<{role}>[^/]+)"

    def match(self, path: Path, reading: Reading) -> dict[str, str] | None:
        """The first match from the user's folder down, or else the nearest that begins above it."""
        above = list(reading.root.parts[1:])
        names = above + reading.shown(path).split("/")
        for start in (*range(len(above), len(names)), *reversed(range(len(above)))):
            *folders, last = names[start : start + self._depth]
            for name in (stem(last), last):
                if found := self._expression.fullmatch("/".join([*folders, name])):
                    return found.groupdict()
        return None

    def select(self, logs: list[Log], reading: Reading) -> list[Log]:
        """The logs that match, each with its names. A line of a chart is matched by its own name first."""
        for log in logs:
            line = log.path.parent == log.files[0].with_suffix("")
            found = self._expression.fullmatch(log.path.name) if line else None
            names = found.groupdict() if found else self.match(log.path if line else log.files[0], reading)
            log.matched = names or {}
            if names is None:
                reading.skip(log.files[0], "It does not match --pattern")
        chosen = [log for log in logs if log.matched]
        if logs and not chosen:
            problem = f"--pattern '{self.text}' matches no log, such as {reading.shown(logs[0].files[0])}"
            raise InputError(
                problem, remedy="Write the path's names in order, with * for those that don't matter"
            )
        if left := len({log.files[0] for log in logs} - {log.files[0] for log in chosen}):
            reading.note(f"Files that do not match --pattern were skipped: {left:,}.")
        return chosen
