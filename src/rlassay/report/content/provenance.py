"""Where a result came from."""

import platform
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from rlassay import __version__
from rlassay.inputs.errors import listed
from rlassay.records.runs import Evidence
from rlassay.report.content.blocks import Block, Bullets, Fold, Heading, Section, Sheet, Terms
from rlassay.report.content.cells import counted, label, words
from rlassay.report.privacy import anonymous, shareable

_LIBRARIES = ("numpy", "scipy", "polars", "matplotlib")
# Settings that users fill with anything may hold a credential.
_SECRETS = ("secret", "password", "passwd", "token", "api_key", "apikey", "credential", "authorization")
_PERSONAL = {"user", "username", "host", "hostname", "scheduler"}


def provenance_section(
    settings: Mapping[str, object],
    evidence: Evidence | None = None,
    more: Sequence[Block] = (),
    trained_with: Mapping[str, Sequence[str]] | None = None,
) -> Section:
    blocks = [*(_inputs(evidence) if evidence else ()), *more]
    if pairs := list(_flat(settings)):
        blocks.append(Fold("Settings and seeds", [Terms(pairs)]))
    tools = {"rlassay": __version__, "Python": platform.python_version()} | {
        name: version(name) for name in _LIBRARIES
    }
    versions = [("Report made with", ", ".join(map(" ".join, tools.items())))]
    if trained_with:
        versions.append(
            (
                "Runs made with",
                ", ".join(f"{name} {' and '.join(used)}" for name, used in trained_with.items()),
            )
        )
    return Section("origin", "Where it came from", [*blocks, Fold("Versions", [Terms(versions)])])


def _inputs(evidence: Evidence) -> Iterator[Block]:
    formats = Counter(source.format for source in evidence.read)
    read = "; ".join(f"{name}: {counted(files, 'file')}" for name, files in formats.most_common())
    yield Terms([("Read", read or "A table held in memory")])
    if evidence.guesses:
        yield Heading("What was guessed")
        yield Bullets(
            [anonymous(f"{each.what}. To change that: {each.override}") for each in evidence.guesses]
        )
    runs: dict[tuple[str, str], list[str]] = {}
    for run in evidence.runs:
        runs.setdefault((run.algorithm, run.task), []).append(anonymous(run.name))
    listings: dict[str, tuple[Sequence[str], Sequence[Sequence[str]]]] = {
        "Runs": (("Algorithm", "Task", "Runs"), [(*key, listed(names, 20)) for key, names in runs.items()]),
        "Failed runs": (
            ("Run", "Reason"),
            [(anonymous(run), anonymous(run.failure)) for run in evidence.runs if run.failure],
        ),
        "Files read": (("File", "Format"), [(anonymous(each.path), each.format) for each in evidence.read]),
        "Files skipped": (
            ("File", "Reason"),
            [(anonymous(each.path), anonymous(each.reason)) for each in evidence.skipped],
        ),
    }
    for title, (header, rows) in listings.items():
        if rows:
            sheet = Sheet(
                f"inputs {title}",
                "",
                "",
                list(map(label, header)),
                [list(map(words, row)) for row in rows],
                most_shown=100,
            )
            yield Fold(f"{title} ({len(evidence.runs) if title == 'Runs' else len(rows):,})", [sheet])


def _flat(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        name = f"{prefix}{key}"
        private = any(word in str(key).lower() for word in _SECRETS) or str(key).lower() in _PERSONAL
        if private and not isinstance(value, int | float | None):
            yield shareable(name), "[hidden]"
        elif isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
            yield from _flat({str(at): each for at, each in enumerate(value, 1)}, f"{name}.")
        elif isinstance(value, Mapping) and any(
            isinstance(each, Mapping | list | str) for each in value.values()
        ):
            yield from _flat(value, f"{name}.")
        elif value is not None and value != {}:
            yield anonymous(name), anonymous(_written(value))


def _written(value: object) -> str:
    match value:
        case Mapping():
            return "; ".join(f"{key} {each}" for key, each in _flat(value))
        case list() | tuple():
            return listed(map(_written, value), 60)
        case bool():
            return "yes" if value else "no"
        case float():
            return str(value).removesuffix(".0")
    return str(value)
