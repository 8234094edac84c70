"""Tables of steps: a row for each state, the action taken in it and the reward that followed."""

import polars as pl

from rlassay.inputs.cells import Flag, Kind, Number, NumberOrLabel
from rlassay.inputs.delimited import LINE
from rlassay.readers.columns import Roles, missing_column
from rlassay.readers.format import File, Reading
from rlassay.readers.logs import Log
from rlassay.readers.table_rows import by_run, read_rows
from rlassay.readers.tags import asked_for, is_test_path
from rlassay.records.steps import ROLES, Steps

_REWARD_NAMES = ("reward", "rewards", "rew", "r")


def holds_steps(roles: Roles, reading: Reading) -> bool:
    """A curve may have episodes and steps too, but never several consecutive steps in an episode."""
    if asked_for(reading.options):
        return False
    rewarded = "reward" in roles or roles.table.find(*_REWARD_NAMES)
    if "terminated" in roles and sum([bool(rewarded), "episode" in roles, "step" in roles]) >= 2:
        return "episode" in roles or len(roles.free) > 2
    if not (rewarded and "episode" in roles and "step" in roles):
        return False
    rows = roles.table.read({"episode": NumberOrLabel(roles["episode"]), "step": Number(roles["step"])})
    opening = rows.group_by("episode").agg(first=pl.col("step").min(), steps=pl.col("step").n_unique())
    if (opening["first"] <= 1).all() and (opening["steps"] > 1).any():
        return bool((rows["step"].unique().sort().diff().drop_nulls() == 1).all())
    within = pl.col("step").sort().diff().over("episode")
    return bool(rows.select((within == 1).sum() > (within > 0).sum() * 0.9).item())


def read_steps(roles: Roles, file: File, reading: Reading) -> list[Log]:
    roles.claim("reward", *_REWARD_NAMES)
    roles.claim("step", "t", "time_step", "global_step")
    for role in ("episode", "step", "reward"):
        if role not in roles:
            raise missing_column(roles, role, ", which a table of steps needs")
    wanted: dict[str, Kind] = {
        "episode": NumberOrLabel(roles["episode"], required=True),
        "step": Number(roles["step"], required=True),
        "reward": Number(roles["reward"]),
    }
    wanted |= {role: Flag(roles[role]) for role in ("terminated", "truncated") if role in roles}
    wanted |= {name: NumberOrLabel(name) for name in roles.free if name not in ROLES}
    testing = "phase" not in roles and is_test_path(file.path, reading)
    logs = []
    for names, rows in by_run(read_rows(roles, wanted, reading)):
        if not rows["episode"].dtype.is_numeric():
            # Episodes with names rather than numbers are in the order in which they first appear.
            rows = rows.with_columns(episode=pl.col(LINE).first().over("episode"))
        rows = rows.with_columns(phase=pl.lit("test")) if testing else rows
        log = Log([file.path], steps=Steps.of(rows, roles.table.name, roles.table.row_word))
        logs.append(log.named(names))
    return logs
