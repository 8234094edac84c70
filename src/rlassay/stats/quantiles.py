"""Intervals for a quantile, from order statistics."""

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from rlassay.stats.bounds import Method, lower_bound
from rlassay.stats.interval import Interval
from rlassay.stats.means import Sample
from rlassay.stats.scores import Scores


def quantile_interval(
    sample: Sample, quantile: float, level: float = 0.95, method: Method = "gaffke"
) -> Interval:
    """An interval for a quantile of any law. An end that the sample is too small to give is the limit."""
    size, alpha = len(sample.values), (1 - level) / 2
    low, high = sample.limits
    rising, falling = np.append(low, np.sort(sample.least)), np.append(high, np.sort(sample.most)[::-1])
    seen = sample.seen
    return Interval(
        estimate=float(np.quantile(seen, quantile, method="inverted_cdf")) if len(seen) else math.nan,
        lower=float(rising[_rank(size, quantile, alpha, method)]),
        upper=float(falling[_rank(size, 1 - quantile, alpha, method)]),
        level=level,
        method="order_statistic_betting" if method == "betting" else "order_statistic",
        observed=size - sample.missing,
        missing=sample.missing,
        limits=sample.limits,
    )


def quantile_difference(
    first: Sample, second: Sample, quantile: float, level: float = 0.95, method: Method = "gaffke"
) -> Interval:
    """One sample's quantile minus another's, over the same units. Each gets half of the error rate."""
    one, other = (quantile_interval(sample, quantile, (1 + level) / 2, method) for sample in (first, second))
    paired = first.minus(second)
    return replace(
        one,
        estimate=one.estimate - other.estimate,
        lower=one.lower - other.upper,
        upper=one.upper - other.lower,
        level=level,
        observed=len(paired.values) - paired.missing,
        missing=paired.missing,
        limits=paired.limits,
        difference=True,
    )


def _rank(size: int, quantile: float, alpha: float, method: Method) -> int:
    """The fewest values that can plausibly lie at or below the quantile."""

    def plausible(below: int) -> bool:
        above = Scores(0.0, np.array([0.0, 1.0]), np.array([below, size - below], dtype=float))
        return lower_bound([above], alpha, method) <= 1 - quantile

    return bisect_left(range(size), True, key=plausible)
