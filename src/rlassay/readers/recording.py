"""The folder of a run that `rlassay.Recorder` wrote, or is still writing."""

from pathlib import Path

import polars as pl

from rlassay.inputs.errors import InputError
from rlassay.readers.format import File, Format, NotALogError, Reading
from rlassay.readers.logs import Log
from rlassay.records.journal import parts_in, read_part
from rlassay.records.runs import Run
from rlassay.records.steps import RUN_KEYS, Steps


def _read(file: File, reading: Reading) -> list[Log]:
    parts: dict[tuple[str, ...], dict[Path, pl.DataFrame]] = {}
    for path in parts_in(file.path):
        if (frame := read_part(path)).height:
            parts.setdefault(frame.select(RUN_KEYS).row(0), {})[path] = frame.drop(RUN_KEYS)
    if not parts:
        raise NotALogError("Nothing is recorded yet", file=file.path, remedy="Wait for an episode to end")
    logs = []
    for (algorithm, task, run), frames in parts.items():
        steps = Steps.of(_in_one_sequence(frames), str(file.path), "episode")
        if count := int((~steps.episodes.finished).sum()):
            reading.note(f"{count:,} of its episodes were left unfinished, and give no return.", file.path)
        logs.append(Log.of(Run.from_steps(algorithm, task, run, steps), list(frames)))
    return logs


def _in_one_sequence(parts: dict[Path, pl.DataFrame]) -> pl.DataFrame:
    """Number the episodes of all the run's recorders in the order in which they ended."""
    columns = next(iter(parts.values())).columns
    if odd := [path for path, frame in parts.items() if frame.columns != columns]:
        remedy = "Give all of a run's recorders the same observations= and actions="
        raise InputError("Its columns differ from those of the run's other parts", file=odd[0], remedy=remedy)
    keys: dict[str, int] = {}
    frames = []
    for path, frame in parts.items():
        # Each recorder counts its episodes from 0, across its parts.
        offset = keys.setdefault(path.stem.rpartition("-")[0], len(keys) << 40)
        frames.append(frame.with_columns(pl.col("episode") + offset))
    rows = pl.concat(frames, how="vertical_relaxed")
    episodes = rows.group_by("episode").agg(
        pl.col("time_ns").max(),
        pl.col("phase").first(),
        length=pl.col("reward").count(),
        cut=~(
            pl.col("terminated") | pl.col("truncated") | (pl.col("reward").is_null() & ~pl.col("unfinished"))
        ).any(),
    )
    # Several episodes left at the greatest length show a step limit of the loop's own, and are whole.
    longest = pl.col("length") == pl.col("length").max().over("phase")
    shared = (pl.len().over("phase", "length") > 1) | (pl.len().over("phase") == 1)
    episodes = episodes.sort("time_ns", "episode").select(
        "episode", line=pl.int_range(pl.len()), unfinished=pl.col("cut") & ~(longest & shared)
    )
    rows = rows.drop("time_ns", "unfinished").join(episodes, on="episode", maintain_order="left")
    return rows.with_columns(episode="line")


FORMAT = Format("rlassay recording", lambda file: bool(parts_in(file.path)), _read, folders=True)
