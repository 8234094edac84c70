"""Finding the same run twice in different places, without mistaking runs that merely went alike."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path

import numpy as np

from rlassay.inputs.delimited import LINE
from rlassay.readers.format import Reading
from rlassay.readers.logs import Log, Series

# Independent runs often share a few plain values, as when none has yet learned. They never share this many.
_DISTINCT_VALUES = 5
_FEWEST_STEPS = 100
_COPY_NAME = re.compile(r"copy|backup|bak\b|old\b|\(\d+\)|latest", re.IGNORECASE)
# Stable-Baselines3 averages this many episodes; each worker may have one that is counted but not yet over.
_WINDOW, _MOST_WORKERS = 100, 64


def without_copies(logs: list[Log], reading: Reading) -> list[Log]:
    kept: list[Log] = []
    by_start: dict[Hashable, list[Log]] = defaultdict(list)
    for log in sorted(_without_copied_tables(logs, reading), key=_preference):
        starts = [
            (phase, start) for phase, series in log.series.items() for start in _starts(series.finite())
        ]
        others = (other for start in starts for other in by_start[start] if other.files[0] != log.files[0])
        if original := next((other for other in others if _same_run(other, log)), None):
            _merge(original, log, reading)
        else:
            kept.append(log)
            for start in starts:
                by_start[start].append(log)
    return _without_rolling_means(kept, reading)


def _starts(series: Series) -> Iterator[Hashable]:
    """What a copy must share with its original: its first time, or its first few different values."""
    values = series.value.astype(np.float32)
    if series.time is not None and len(series):
        yield series.time[0], values[0]
    _, first_seen = np.unique(values, return_index=True)
    if len(first_seen) >= _DISTINCT_VALUES:
        yield values[np.sort(first_seen)[:_DISTINCT_VALUES]].tobytes()


def _preference(log: Log) -> tuple[bool, int, bool, int, str]:
    """Of two copies, the longer is kept, and then the one that does not call itself a copy."""
    points = sum(map(len, log.series.values()))
    path = str(log.files[0])
    return log.declared, -points, bool(_COPY_NAME.search(path)), len(log.files[0].parts), path


def _merge(original: Log, copy: Log, reading: Reading) -> None:
    if copy.format != original.format or copy.declared:
        original.absorb(copy)
    else:
        _skip_copy(original, copy, reading)


def _skip_copy(original: Log, copy: Log, reading: Reading) -> None:
    for file in copy.files:
        reading.skip(file, f"It is a copy of {reading.shown(original.files[0])}")
    reading.note(f"it repeats {reading.shown(original.files[0])}, and counts once.", copy.files[0])


def _without_copied_tables(logs: list[Log], reading: Reading) -> list[Log]:
    """One run of a table says too little to tell a copy by, so tables are compared whole."""
    by_file: dict[Path, list[Log]] = defaultdict(list)
    for log in logs:
        by_file[log.files[0]].append(log)
    if len(by_file) == 1:
        return logs
    first: dict[Hashable, Log] = {}
    kept = []
    for own in sorted(by_file.values(), key=lambda each: _preference(each[0])):
        log, digests = own[0], [_digest(log) for log in own]
        long = log.steps is not None and not log.declared and log.steps.frame.height > _FEWEST_STEPS
        if long or (log.declared and (log.steps is not None or len(set(digests)) > 1)):
            contents = frozenset((each.algorithm, each.run, d) for each, d in zip(own, digests, strict=True))
            if (original := first.setdefault(contents, log)) is not log:
                _skip_copy(original, log, reading)
                continue
        kept += own
    return kept


def _digest(log: Log) -> Hashable:
    if log.steps is not None:
        return log.steps.frame.height, int(log.steps.frame.drop(LINE).hash_rows().to_numpy().sum())
    curves = [(phase, each.step.tobytes(), each.value.tobytes()) for phase, each in log.series.items()]
    return repr(log.score), hash(frozenset(curves))


def _same_run(one: Log, other: Log) -> bool:
    if one.declared and other.declared and (one.algorithm, one.run) != (other.algorithm, other.run):
        return False
    shared = [
        (one.series[phase].finite(), series.finite())
        for phase, series in other.series.items()
        if phase in one.series
    ]
    shared = [(a, b) for a, b in shared if a and b and a.smoothed == b.smoothed]
    if not shared or not all(begins_alike(a, b) for a, b in shared):
        return False
    clocks = [_same_times(a, b) for a, b in shared if a.time is not None and b.time is not None]
    if clocks and one.format == other.format and all(clocks) and not _other_names(one, other):
        return True
    varied = any(len(np.unique(min(a, b, key=len).value)) >= _DISTINCT_VALUES for a, b in shared)
    # Written at different times, they were trained twice; only with one seed is that the same run again.
    retrained = bool(clocks) and one.format == other.format and not all(clocks)
    alike = all(len(a) == len(b) for a, b in shared)
    if retrained:
        return (
            varied and one.run is not None and not _other_names(one, other) and one.settings == other.settings
        )
    # Variants that share a seed go alike until their difference first matters, so a beginning proves nothing.
    return varied and (alike or bool(_COPY_NAME.search(str(other.files[0]))) or one.format != other.format)


def _other_names(one: Log, other: Log) -> bool:
    pairs = ((one.algorithm, other.algorithm), (one.run, other.run))
    return any(a is not None and b is not None and a != b for a, b in pairs)


def begins_alike(one: Series, other: Series) -> bool:
    """One is the other, or its beginning, to the precision of an event file."""
    end = min(len(one), len(other))
    same_steps = np.array_equal(one.step[:end], other.step[:end])
    return same_steps and np.allclose(one.value[:end], other.value[:end], rtol=1e-6, atol=0)


def _same_times(one: Series, other: Series) -> bool:
    """Times that are mere whole seconds since the start are too coarse to tell anything."""
    end = min(len(one), len(other))
    times, others = np.asarray(one.time)[:end], np.asarray(other.time)[:end]
    return np.array_equal(times, others) and bool((times % 1).any() or times[0] > 1e8)


def _without_rolling_means(logs: list[Log], reading: Reading) -> list[Log]:
    """A run's monitor files and its event files are often kept in different trees."""
    raw = [log for log in logs if "monitor" in log.format and len(log.series.get("train", ())) > 1]
    means = {id(log): _rolling_means(log.series["train"]) for log in raw}
    kept = []
    for log in logs:
        series = log.series.get("train") if raw else None
        probes = series.finite() if series and series.smoothed else None
        probes = probes[:: max(1, len(probes) // 8)] if probes else None
        if probes and len(np.unique(probes.value)) >= 3:
            sources = (each for each in raw if _echoes(each.series["train"], means[id(each)], probes))
            if source := next(sources, None):
                source.absorb(log)
                reading.note(
                    "its rolling means are those of a monitor file, so they are one run.", log.files[0]
                )
                continue
        kept.append(log)
    return kept


def _rolling_means(series: Series) -> np.ndarray:
    sums = np.append(0, np.cumsum(series.value))
    ends = np.arange(1, len(sums))
    starts = (ends - _WINDOW).clip(0)
    return np.asarray((sums[ends] - sums[starts]) / (ends - starts))


def _echoes(raw: Series, means: np.ndarray, probes: Series) -> bool:
    ends = np.searchsorted(raw.step, probes.step, side="right")
    nearby = means[(ends[:, None] - np.arange(1, _MOST_WORKERS + 1)).clip(0)]
    return bool(np.isclose(nearby, probes.value[:, None], rtol=1e-6, atol=1e-6).any(axis=1).all())
