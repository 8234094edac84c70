"""Summaries of stratified samples with bootstrap intervals, after Agarwal et al. (2021)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator

from rlassay.stats.bootstrap import Floats, Intervals, Method, Strata, allow_for_unseen, intervals, resample

_QUARTER = 0.25


@dataclass(frozen=True, eq=False)
class Sample:
    """Values stratum after stratum: a number for each observation, or a row of them."""

    values: Floats
    strata: Strata

    @classmethod
    def of(cls, groups: Sequence[Floats], linked: bool = False) -> "Sample":
        """Puts observations in order of value, so that the order they came in changes nothing."""
        rows = [group.reshape(len(group), -1) for group in groups]
        keys = [np.hstack(rows)] * len(rows) if linked else rows
        ordered = [group[np.lexsort(key.T)] for group, key in zip(groups, keys, strict=True)]
        return cls(np.concatenate(ordered), Strata(np.array([len(group) for group in groups]), linked))


def centres(sample: Sample, method: Method, resamples: int, rng: Generator) -> Intervals:
    """The interquartile mean, the mean, the median of the strata's means and the mean shortfall below 1."""
    values, strata = sample.values, sample.strata
    shortfall, iqm = np.maximum(1 - values, 0), _trimmed_mean(values, _usual_trim(strata))

    def statistic(weights: Floats) -> Floats:
        means = np.sort(np.add.reduceat(weights * values, strata.starts, axis=1)) * len(strata.sizes)
        median = (means[:, (means.shape[1] - 1) // 2] + means[:, means.shape[1] // 2]) / 2
        return np.column_stack([iqm(weights), weights @ values, median, weights @ shortfall])

    influences = np.column_stack([_winsorised(values), values, values * _in_middle_strata(sample), shortfall])
    point, replicates = resample(statistic, [strata], resamples, [rng])
    found = intervals(point, replicates, method, strata.unit_counts, strata.variances(influences))
    if method == "percentile":
        return found
    found.lower[-1] = np.maximum(found.lower[-1], 0)
    found = _stretched(found, np.array([_trimming_bias(values, strata), 0, 0, 0]))
    if np.isin(values, (0, 1)).all():
        total, least = strata.unit_counts.sum(), strata.unit_counts.min()
        return allow_for_unseen(found, np.array([total, total, least, total]))
    return found


def interquartile_means(sample: Sample, method: Method, resamples: int, rng: Generator) -> Intervals:
    """The interquartile mean of each column, resampling whole rows."""
    strata, columns = sample.strata, sample.values.T
    iqms = [_trimmed_mean(column, _usual_trim(strata)) for column in columns]
    point, replicates = resample(
        lambda weights: np.column_stack([iqm(weights) for iqm in iqms]), [strata], resamples, [rng]
    )
    variances = strata.variances(_winsorised(sample.values))
    found = intervals(point, replicates, method, strata.unit_counts, variances)
    if method == "percentile":
        return found
    return _stretched(found, np.array([_trimming_bias(column, strata) for column in columns]))


def shares_above(
    sample: Sample, thresholds: Floats, method: Method, resamples: int, rng: Generator
) -> Intervals:
    """The share of the values that lie above each threshold."""
    strata, above = sample.strata, (sample.values[:, None] > thresholds).astype(np.float64)
    point, replicates = resample(lambda weights: (weights @ above).clip(0, 1), [strata], resamples, [rng])
    found = intervals(point, replicates, method, strata.unit_counts, strata.variances(above))
    return allow_for_unseen(found, strata.unit_counts.sum()) if method == "corrected" else found


def chances_of_exceeding(
    samples: Sequence[Sample], method: Method, resamples: int, rngs: Sequence[Generator]
) -> dict[tuple[int, int], Intervals]:
    """For each i < j, the chance that a value of i exceeds one of j in its stratum, ties counting half."""
    pairs = {(i, j): _Pair(samples[i], samples[j]) for i, j in combinations(range(len(samples)), 2)}
    if not pairs:
        return {}
    orders = [_order(sample) for sample in samples]

    def statistic(*weights: Floats) -> Floats:
        columns = [np.ascontiguousarray(each.T) for each in weights]
        totals = [_running_totals(each, order) for each, order in zip(columns, orders, strict=True)]
        return np.column_stack([pair.chance(columns[i], totals[j]) for (i, j), pair in pairs.items()])

    point, replicates = resample(statistic, [sample.strata for sample in samples], resamples, rngs)
    found = {}
    for at, (i, j) in enumerate(pairs):
        first, second = samples[i], samples[j]
        counts = np.concatenate([first.strata.unit_counts, second.strata.unit_counts])
        variances = np.concatenate([pairs[i, j].variances(), _Pair(second, first).variances()])
        each = intervals(point[[at]], replicates[:, [at]], method, counts, variances)
        found[i, j] = allow_for_unseen(each, counts.sum() - 1) if method == "corrected" else each
    return found


class _Pair:
    """Where each value of one sample stands among another's, which are in order of stratum and value."""

    def __init__(self, first: Sample, second: Sample) -> None:
        self._strata, self._other = first.strata, second.strata
        others = np.sort(_keys(second))
        self._below = np.searchsorted(others, _keys(first), side="left")
        self._through = np.searchsorted(others, _keys(first), side="right")

    def chance(self, weights: Floats, other_totals: Floats) -> Floats:
        """Both arguments have a column for each resample."""
        count = len(self._strata.sizes)
        beaten = np.einsum("ir,ir->r", weights, other_totals[self._below] + other_totals[self._through]) / 2
        # The running totals also hold all the earlier strata, which add the same to every resample.
        return np.asarray((beaten * count - (count - 1) / 2).clip(0, 1))

    def variances(self) -> Floats:
        places = (self._below + self._through) / 2 / self._other.sizes[self._strata.labels]
        return self._strata.variances(places[:, None])


def _keys(sample: Sample) -> np.ndarray:
    """Complex numbers, because NumPy orders them by real part and then by imaginary part."""
    keys = sample.strata.labels.astype(np.complex128)
    keys.imag = sample.values
    return keys


def _order(sample: Sample) -> np.ndarray:
    return np.argsort(_keys(sample), kind="stable")


def _running_totals(weights: Floats, order: np.ndarray) -> Floats:
    totals = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights[order], axis=0, out=totals[1:])
    return totals


def _usual_trim(strata: Strata) -> float:
    """Whole observations where they weigh alike, as SciPy's `trim_mean` drops."""
    count = len(strata.labels)
    return count // 4 / count if np.ptp(strata.sizes) == 0 else _QUARTER


def _trimmed_mean(values: Floats, trim: float) -> Callable[[Floats], Floats]:
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    drops = ordered - np.append(ordered[1:], 0)

    def mean(weights: Floats) -> Floats:
        # Summation by parts of each value times its weight between the two cuts.
        totals = weights.take(order, axis=1).cumsum(axis=1).clip(trim, 1 - trim)
        return np.asarray((totals @ drops - trim * ordered[0]) / (1 - 2 * trim))

    return mean


def _trimming_bias(values: Floats, strata: Strata) -> float:
    """Dropping whole observations keeps more than the middle half, unless their number divides by 4."""
    usual, exact = (
        _trimmed_mean(values, trim)(strata.weights[None]) for trim in (_usual_trim(strata), _QUARTER)
    )
    return float(usual[0] - exact[0])


def _stretched(found: Intervals, bias: Floats) -> Intervals:
    return Intervals(found.point, found.lower - np.maximum(bias, 0), found.upper - np.minimum(bias, 0))


def _winsorised(values: Floats) -> Floats:
    return values.clip(*np.quantile(values, [_QUARTER, 1 - _QUARTER], axis=0))


def _in_middle_strata(sample: Sample) -> np.ndarray:
    strata = sample.strata
    order = np.argsort(np.add.reduceat(sample.values, strata.starts) / strata.sizes)
    return np.isin(strata.labels, order[[(len(order) - 1) // 2, len(order) // 2]])
