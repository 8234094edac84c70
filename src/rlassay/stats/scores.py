"""A sample with a known least value, condensed so that a bound costs little at any sample size."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_KEPT_WHOLE = 512  # distinct values
_BIN_WIDTH = 0.02  # relative to the distance from the floor


@dataclass(frozen=True, eq=False)
class Scores:
    """Distinct values, as their rising distances above the `floor`, and how often each occurs."""

    floor: float
    excess: Floats
    counts: Floats

    @classmethod
    def of(cls, values: ArrayLike, floor: float) -> Self:
        """Condense the values. Their order leaves no trace, not even in rounding."""
        excess = np.asarray(values, dtype=float) - floor
        distinct, counts = np.unique(np.maximum(excess, 0.0, out=excess), return_counts=True)
        if len(distinct) > _KEPT_WHOLE:
            return cls(floor, *_condensed(distinct, counts.astype(float)))
        return cls(floor, distinct, counts.astype(float))

    @property
    def size(self) -> float:
        return float(self.counts.sum())

    @property
    def mean_excess(self) -> float:
        return float(self.excess @ self.counts) / self.size

    def repeated(self, times: float) -> Self:
        return replace(self, counts=self.counts * times)


def steady_sum(values: Floats) -> float:
    """A sum that is the same, to the last digit, in whatever order the values come."""
    return float(np.sort(values, axis=None).sum())


def _condensed(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Replace each narrow bin by the two points that keep its count and first three moments.

    Both bounds sum a logarithm over the sample, which such a Gauss rule integrates to about ten digits.
    """
    zeros = int(values[0] == 0)
    positive, weights = values[zeros:], counts[zeros:]
    steps = np.arange(np.log(positive[0]) + _BIN_WIDTH, np.log(positive[-1]), _BIN_WIDTH)
    starts = np.unique(np.append(0, np.searchsorted(positive[:-1], np.exp(steps))))
    lengths = np.diff(starts, append=len(positive))

    total = np.add.reduceat(weights, starts)
    mean = np.add.reduceat(weights * positive, starts) / total
    deviation = positive / np.repeat(mean, lengths) - 1
    moment = weights * deviation * deviation
    variance = np.maximum(np.add.reduceat(moment, starts) / total, 1e-40)
    lean = np.add.reduceat(moment * deviation, starts) / total / (2 * variance)
    reach = np.sqrt(lean**2 + variance)
    upper_share = (1 - lean / reach) / 2

    points = np.column_stack([1 + lean - reach, 1 + lean + reach]) * mean[:, None]
    shares = np.column_stack([1 - upper_share, upper_share]) * total[:, None]
    lone = lengths == 1
    points[lone], shares[lone] = positive[starts[lone], None], total[lone, None] * [1, 0]
    kept = shares > 0
    return np.append(values[:zeros], points[kept]), np.append(counts[:zeros], shares[kept])
