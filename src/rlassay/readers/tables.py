"""Tables of curves, scores, steps or episode outcomes, in CSV, Parquet, JSON Lines or a data frame."""

import json
import re

from rlassay.inputs.table import Table, open_table
from rlassay.readers import mesa
from rlassay.readers.columns import (
    HEADER_WORDS,
    Roles,
    find_looser_roles,
    find_roles,
    has_returns,
    missing_column,
)
from rlassay.readers.format import File, Format, NotALogError, Reading
from rlassay.readers.logs import Log
from rlassay.readers.step_tables import holds_steps, read_steps
from rlassay.readers.tags import choose_tags, is_return, phase_in, plain
from rlassay.readers.value_tables import read_values
from rlassay.records.step_files import read_about


def _matches(file: File) -> bool:
    if file.named or file.suffix in (".csv", ".tsv", ".parquet", ".pq"):
        return True
    # Other text may be large and is seldom a table, so it must show that it is one before it is opened.
    first_line = (
        file.head.lstrip().partition("\n")[0] if file.suffix in (".jsonl", ".ndjson", ".json", ".txt") else ""
    )
    names = re.split("[,;\t]", first_line) if file.suffix == ".txt" else _keys(first_line)
    if file.suffix == ".json" and "\n" not in file.head.strip():
        return False
    return (
        sum(
            plain(name) in HEADER_WORDS or is_return(name) or "step" in name
            for name in names
            if len(name) < 50
        )
        >= 2
    )


def _keys(line: str) -> list[str]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return []
    return list(record) if isinstance(record, dict) else []


def _read(file: File, reading: Reading) -> list[Log]:
    if file.suffix in (".parquet", ".pq"):
        read_about(file.path)
    elif not file.head.strip():
        raise NotALogError("The file is empty", file=file.path, remedy="Save or export it again")
    elif file.suffix in (".npz", ".npy", ".pkl", ".pickle", ".pt", ".zip", ".hdf5", ".h5", ".yml", ".yaml"):
        raise NotALogError("This is no log that can be read", file=file.path, remedy="See docs/logs.md")
    growing = file.suffix in (".jsonl", ".ndjson", ".json")
    if growing and not file.head.endswith("\n") and file.path.stat().st_size < len(file.head) + 4:
        growing = "\n" in file.head
    expect = [*HEADER_WORDS, *reading.options.columns.values()]
    return read_table(open_table(file.path, expect=expect, growing=growing), file, reading)


def read_table(table: Table, file: File, reading: Reading) -> list[Log]:
    if mesa.is_batch(table):
        return mesa.read_batch(table, file, reading)
    roles = find_roles(table, reading)
    if holds_steps(roles, reading):
        return read_steps(roles, file, reading)
    find_looser_roles(roles, reading)
    _find_values(roles, file, reading)
    if not any(role in roles for role in ("algorithm", "run", "step", "episode")):
        raise missing_column(roles, "step")
    return read_values(roles, file, reading)


def _find_values(roles: Roles, file: File, reading: Reading) -> None:
    """Settle the column of `value`, `score` or `success`, or one for each of `train` and `test`."""
    options, table = reading.options, roles.table
    if "reward" in roles:
        roles.columns["value"] = roles.columns.pop("reward")
    if "success" in options.columns or ("score" in roles and [roles["score"]] == [table.find("success")]):
        roles.columns["success"] = roles.columns.pop("score", None) or roles.columns["success"]
        return None
    if "value" in roles or "score" in roles:
        return None
    if not (options.tags or options.test_tags) or "tag" in roles:
        if roles.claim("value", "value") or roles.claim("score", "score"):
            return _offer_success(roles, reading)
        if not has_returns(roles):
            if "success" not in roles:
                raise missing_column(roles, "value" if "step" in roles else "score")
            return reading.guess(f"The ranking is by the column '{roles['success']}'", "--column score=NAME")
    if success := roles.columns.get("success"):
        _offer_success(roles, reading)
    chosen = choose_tags([*roles.free, *(success or [])], file.path, reading)
    if len(chosen) == 1 and ("phase" in roles or not phase_in(*chosen.values())) and not options.test_tags:
        roles.columns["value"] = list(chosen.values())
    else:
        roles.columns |= {phase: [column] for phase, column in chosen.items()}


def _offer_success(roles: Roles, reading: Reading) -> None:
    if "success" in roles:
        reading.guess(
            f"The column '{roles['success']}' is not ranked", f"--column success={roles['success']}"
        )


FORMAT = Format("table", _matches, _read)
