"""Intervals for the mean of bounded values, some of which may be missing."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rlassay.stats.bounds import Basis, Method
from rlassay.stats.interval import Interval
from rlassay.stats.scores import Floats, Scores, steady_sum


@dataclass(frozen=True, eq=False)
class Sample:
    """One value for each independent unit (NaN if none was seen), with the least and most it could be."""

    values: Floats
    least: Floats
    most: Floats
    limits: tuple[float, float]
    difference: bool = False

    @classmethod
    def of(cls, values: ArrayLike, limits: tuple[float, float]) -> Self:
        """A sample from a value for each unit, or a row of repeats to average. NaN marks a missing value."""
        low, high = map(float, limits)
        repeats = np.asarray(values, dtype=float)
        repeats = repeats[:, None] if repeats.ndim == 1 else repeats
        if repeats.size == 0 or np.any((repeats < low) | (repeats > high)):
            raise ValueError(f"a sample needs at least one value, and all within [{low}, {high}]")
        seen = ~np.isnan(repeats)
        with np.errstate(invalid="ignore"):
            means = np.nansum(repeats, axis=1) / seen.sum(axis=1)
        least, most = (np.where(seen, repeats, limit).mean(axis=1) for limit in (low, high))
        return cls(means, least, most, (low, high))

    def minus(self, other: "Sample") -> "Sample":
        """The differences between paired units."""
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        return Sample(
            self.values - other.values, self.least - other.most, self.most - other.least, limits, True
        )

    @property
    def seen(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values) | (self.least < self.most)))


def mean_interval(sample: Sample, level: float = 0.95, method: Method = "gaffke") -> Interval:
    """An interval for the mean that holds at any sample size, whatever made values go missing.

    For passes and failures, Gaffke's interval is the exact binomial one of Clopper and Pearson.
    """
    low, high = sample.limits
    basis = Basis([Scores.of(sample.least, low)], [Scores.of(-sample.most, -high)])
    lower, upper = basis.bounds(level, method)
    binomial = sample.limits == (0, 1) and np.isin([sample.least, sample.most], (0, 1)).all()
    seen = sample.seen
    return Interval(
        estimate=steady_sum(seen) / len(seen) if len(seen) else math.nan,
        lower=lower,
        upper=upper,
        level=level,
        method="clopper_pearson" if binomial and method == "gaffke" else method,
        observed=len(sample.values) - sample.missing,
        missing=sample.missing,
        limits=sample.limits,
        difference=sample.difference,
        project=partial(basis.project, level),
    )
