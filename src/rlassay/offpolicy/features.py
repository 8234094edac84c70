"""Numbers for the small models, from whatever the decisions saw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.float32]

_MOST_FIELDS = 32
_MOST_FEATURES = 128
_MOST_LEVELS = 24
_MOST_NAMED_CONTEXTS = 64
_BINS = 6


def features(contexts: Sequence[Any]) -> Features:
    """A row for each distinct context: a constant, indicators of common labels, and numbers with their bins.

    When there are few contexts each also gets an indicator, so that a model can fit any pattern.
    """
    columns = [np.ones(len(contexts), dtype=np.float32)]
    if len(contexts) <= _MOST_NAMED_CONTEXTS:
        columns += list(np.eye(len(contexts), dtype=np.float32))
    rows = [dict(islice(_fields(context), _MOST_FIELDS)) for context in contexts]
    names = [name for name, _ in Counter(name for row in rows for name in row).most_common(_MOST_FIELDS)]
    fields = [list(_columns([row.get(name) for row in rows])) for name in names]
    # Every field gets its first column before any gets a second.
    columns += [field[at] for at in range(_MOST_LEVELS) for field in fields if at < len(field)]
    return np.column_stack(columns[:_MOST_FEATURES]).astype(np.float32)


def _fields(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if not isinstance(value, dict | list):
        yield path, value
    elif len(path) < 4:
        for key, inner in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from _fields(inner, (*path, key))


def _columns(values: list[Any]) -> Iterator[NDArray[Any]]:
    numbers = np.array([v if type(v) in (int, float) and abs(v) < 1e100 else np.nan for v in values], float)
    known = numbers[~np.isnan(numbers)]
    if len(np.unique(known)) > _MOST_LEVELS:
        yield np.nan_to_num((numbers - known.mean()) / (known.std() or 1.0))
        yield from (numbers > edge for edge in np.quantile(known, np.arange(1, _BINS) / _BINS))
        return
    for label, times in Counter(values).most_common(_MOST_LEVELS):
        if 1 < times < len(values):
            yield np.array([value == label for value in values])
