"""The rows of a table, with the names of their runs made uniform, run by run."""

from collections.abc import Iterator, Mapping

import polars as pl

from rlassay.inputs.cells import Kind, Label
from rlassay.inputs.delimited import LINE
from rlassay.readers.columns import Roles
from rlassay.readers.format import Reading
from rlassay.readers.words import TEST, TRAIN
from rlassay.records.steps import PHASES, RUN_KEYS

# The apostrophe that keeps a spreadsheet from taking a name for a formula.
_GUARD = r"^'('*[=+\-@\t\r])"


def read_rows(roles: Roles, wanted: Mapping[str, Kind], reading: Reading) -> pl.DataFrame:
    """The `wanted` columns, and whichever of `algorithm`, `task`, `run` and `phase` the table has."""
    parts = {role: roles.columns[role] for role in (*RUN_KEYS, "phase") if role in roles}
    labels = {f"{role} {column}": Label(column, required=True) for role in parts for column in parts[role]}
    frame = roles.table.read({**labels, **wanted})
    reading.evidence.notes += roles.table.notes
    for role, columns in parts.items():
        names = [_tidied(frame.drop_in_place(f"{role} {column}"), role, roles) for column in columns]
        if len(names) > 1:
            more = [pl.format("{}={}", pl.lit(c), n) for c, n in zip(columns[1:], names[1:], strict=True)]
            names = pl.select(
                pl.concat_str(names[0], *more, separator=" ").cast(pl.Categorical)
            ).get_columns()
        frame = frame.with_columns(names[0].alias(role))
    if "phase" in roles:
        frame = frame.with_columns(_phases(frame, roles))
    for role in ("algorithm", "task"):
        if role in roles:
            frame = _in_one_case(frame, role, reading)
    return frame


def _renamed(names: pl.Series, new: dict[str, str]) -> pl.Series:
    if all(old == name for old, name in new.items()):
        return names
    return names.replace_strict(new, return_dtype=pl.Categorical)


def _tidied(names: pl.Series, role: str, roles: Roles) -> pl.Series:
    old = names.unique().cast(pl.String)
    new = old.str.strip_chars()
    if roles.table.name.lower().endswith((".csv", ".tsv")):
        new = new.str.replace(_GUARD, "$1")
    if role == "run":
        # pandas writes whole numbers as 1.0 once a column has had a gap.
        new = new.str.replace(r"^(\d+)[.,]0+$", "$1")
    return _renamed(names, dict(zip(old, new, strict=True)))


def _phases(frame: pl.DataFrame, roles: Roles) -> pl.Series:
    phases = {}
    for name in frame["phase"].unique(maintain_order=True):
        if name.casefold() not in TRAIN | TEST:
            line = frame.filter(pl.col("phase") == name)[LINE][0]
            raise roles.table.error(f"'{roles['phase']}' is {name!r}", line, "Write train or test")
        phases[name] = "test" if name.casefold() in TEST else "train"
    return frame["phase"].replace_strict(phases, return_dtype=pl.Enum(PHASES))


def _in_one_case(frame: pl.DataFrame, role: str, reading: Reading) -> pl.DataFrame:
    """`PPO` and `ppo` are one name, unless each has its own row for the same thing."""
    names = (
        frame[role]
        .value_counts(name="rows")
        .sort("rows", pl.col(role).cast(pl.String), descending=[True, False])
    )
    usual: dict[str, str] = {}
    spellings = {name: usual.setdefault(name.casefold(), name) for name in names[role]}
    if len(usual) == len(spellings):
        return frame
    merged = frame.with_columns(_renamed(frame[role], spellings))
    keys = [key for key in (*RUN_KEYS, "phase", "episode", "step") if key in frame.columns]
    if merged.n_unique(keys) < frame.n_unique(keys):
        return frame
    for name, spelling in spellings.items():
        if name != spelling:
            reading.guess(f"The {role} '{name}' is '{spelling}'", "give it another name")
    return merged


def by_run(frame: pl.DataFrame) -> Iterator[tuple[dict[str, str], pl.DataFrame]]:
    """Each run's names and rows. It may empty `frame`, so that a large table is never held twice."""
    keys = [key for key in RUN_KEYS if key in frame.columns]
    if not keys:
        yield {}, frame
        return
    first_row = frame.select(keys).with_row_index().select(pl.col("index").first().over(keys)).to_series()
    if not first_row.is_sorted():
        order = first_row.to_frame().select(pl.arg_sort_by("index", maintain_order=True)).to_series()
        frame = pl.DataFrame([frame.drop_in_place(name).gather(order) for name in frame.columns])
        first_row = first_row.gather(order)
    start = 0
    for length in first_row.rle().struct.field("len"):
        yield {key: frame[key][start] for key in keys}, frame.slice(start, length)
        start += length
