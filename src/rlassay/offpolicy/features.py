"""Numbers for the small models, from whatever the decisions saw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.float32]

_MOST_FIELDS = 32
_MOST_DEPTH = 3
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
    fields = [list(_columns(values)) for values in islice(_fields(contexts), _MOST_FIELDS)]
    # Every field gets its first column before any gets a second.
    columns += [field[at] for at in range(_MOST_LEVELS) for field in fields if at < len(field)]
    return np.column_stack(columns[:_MOST_FEATURES]).astype(np.float32)


def _fields(values: Sequence[Any], depth: int = 0) -> Iterator[Sequence[Any]]:
    """The values at each place in nested data, the commonest places first, with None where there is none."""
    if not {dict, list} & set(map(type, values)):
        yield values
    elif depth < _MOST_DEPTH:
        rows = [value if type(value) is dict else _by_position(value) for value in values]
        times = Counter(chain.from_iterable(rows))
        for key in sorted(times, key=lambda key: (-times[key], str(key)))[:_MOST_FIELDS]:
            yield from _fields([row.get(key) for row in rows], depth + 1)


def _by_position(value: Any) -> dict[int, Any]:
    return dict(enumerate(value[:_MOST_FIELDS])) if type(value) is list else {}


def _columns(values: Sequence[Any]) -> Iterator[NDArray[Any]]:
    numbers = np.array([v if type(v) in (int, float) and abs(v) < 1e100 else np.nan for v in values], float)
    known = numbers[~np.isnan(numbers)]
    if len(np.unique(known)) > _MOST_LEVELS:
        yield np.nan_to_num((numbers - known.mean()) / (known.std() or 1.0))
        yield from (numbers > edge for edge in np.quantile(known, np.arange(1, _BINS) / _BINS))
        return
    for label, times in Counter(values).most_common(_MOST_LEVELS):
        if 1 < times < len(values):
            yield np.array([value == label for value in values])
