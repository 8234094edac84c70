"""Vowpal Wabbit's dsjson, in which each line is one contextual-bandit decision, as a table."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from rlassay.inputs.delimited import LINE
from rlassay.inputs.errors import InputError
from rlassay.inputs.files import json_lines
from rlassay.inputs.table import Table

_COST, _PROBABILITY, _ACTION = "_label_cost", "_label_probability", "_label_Action"
_MARKS = {_COST, _PROBABILITY, "_label_ca", "_outcomes", "RewardValue"}
_COLUMNS = ("reward", "propensity", "action", "uniform")
_BATCH_ROWS = 100_000


def is_dsjson(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return path.suffix.lower() == ".dsjson"
    return any(
        isinstance(record, dict) and (_MARKS & record.keys() or {"a", "p", "c"} <= record.keys())
        for _, record in islice(json_lines(path, growing=True), 20)
    )


@dataclass
class _Tally:
    left_out: Counter[str] = field(default_factory=Counter)
    models: set[str] = field(default_factory=set)
    events: set[tuple[str | None, ...]] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)


def open_dsjson(path: Path, keys: Collection[str]) -> tuple[Table, bool]:
    """The decisions, and whether more than one model made them.

    The columns are `reward` (minus the cost), `propensity`, `action`, `uniform` (one over the number of
    actions on offer), and whichever of the lines' own `keys` exist.
    """
    tally = _Tally()
    header = [*_COLUMNS, *(key for key in dict.fromkeys(keys) if key not in _COLUMNS)]
    schema = {str(position): pl.String for position in range(len(header))} | {LINE: pl.UInt32}
    rows, batches = _rows(path, header[len(_COLUMNS) :], tally), []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
    notes = [f"{count:,} lines were left out: {why}." for why, count in sorted(tally.left_out.items())]
    header = [name if name in _COLUMNS or name in tally.keys else "" for name in header]
    return Table(str(path), header, lambda _: iter(batches), "line", notes=notes), len(tally.models) > 1


def _rows(path: Path, keys: list[str], tally: _Tally) -> Iterator[list[Any]]:
    for line, record in json_lines(path, growing=True):
        try:
            cells = _decision(record)
        except ValueError as error:
            remedy = "Keep only the lines of a contextual bandit with one action for each decision"
            raise InputError(str(error), file=path, place=f"line {line}", remedy=remedy) from None
        if cells is None:
            tally.left_out["they hold a reward that was joined to no decision"] += 1
        elif record.get("_skipLearn") is True:
            tally.left_out["_skipLearn says that their action was never carried out"] += 1
        elif (event := _identity(record, cells)) in tally.events:
            tally.left_out["they repeat an earlier event"] += 1
        else:
            if record.get("EventId"):
                tally.events.add(event)
            if isinstance(state := record.get("VWState"), dict):
                tally.models.add(str(state.get("m")))
            tally.keys.update(record.keys() & keys)
            yield [*cells, *(_text(record.get(key)) for key in keys), line]


def _identity(record: dict[str, Any], cells: list[str | None]) -> tuple[str | None, ...]:
    return _text(record.get("EventId")), _text(record.get("Timestamp")), *cells


def _decision(record: Any) -> list[str | None] | None:
    if not isinstance(record, dict):
        raise ValueError("The line is not a JSON object")
    if "_outcomes" in record or "_label_ca" in record:
        raise ValueError("The line is a slate, a conditional bandit or a continuous action")
    if "RewardValue" in record and _PROBABILITY not in record and "p" not in record:
        return None
    actions, chances = (record[key] if isinstance(record.get(key), list) else [] for key in ("a", "p"))
    # The chosen action comes first. Where events are dropped, the label's probability is scaled down too.
    propensity = record.get(_PROBABILITY)
    if chances and (propensity is None or record.get("pdrop")):
        propensity = chances[0]
    if propensity is None:
        raise ValueError(f"The line has neither {_PROBABILITY} nor p")
    cost = record.get(_COST)
    if not isinstance(cost, int | float | None) and cost != "NaN":
        raise ValueError(f"The {_COST} is {cost!r:.60}, which is not a number")
    reward = None if cost in (None, "NaN") else 0 - cost
    action = record.get(_ACTION, actions[0] if actions else None)
    return [_text(cell) for cell in (reward, propensity, action, 1 / len(actions) if actions else None)]


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return repr(value) if type(value) in (int, float) else json.dumps(value)
