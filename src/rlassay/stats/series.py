"""Spread and risk of a series of values, after Chan et al. (2020). Quantiles are linearly interpolated."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# Times in order, and the value at each.
Series = tuple[Floats, Floats]

_FILTER_ORDER = 8


def iqr(values: ArrayLike) -> float:
    low, high = np.quantile(np.asarray(values), [0.25, 0.75])
    return float(high - low)


def lower_tail_mean(values: Floats, share: float = 0.05) -> float:
    """The mean of the values at or below their `share` quantile: the conditional value at risk."""
    return float(values[values <= np.quantile(values, share)].mean())


def upper_tail_mean(values: Floats, share: float = 0.05) -> float:
    return float(values[values >= np.quantile(values, 1 - share)].mean())


def slopes(series: Series) -> Series:
    """The change per unit of time, which takes the trend out."""
    times, values = series
    return times[1:], np.diff(values) / np.diff(times)


def drawdowns(values: Floats) -> Floats:
    """How far each value lies beneath the highest so far."""
    return np.maximum.accumulate(values) - values


def in_trailing_windows(
    series: Series,
    statistic: Callable[[Floats], float],
    width: float | None = None,
    ends: ArrayLike | None = None,
) -> Floats:
    """A statistic of each window (end - width, end]. By default: the whole series, and every whole window."""
    times, values = series
    width = width or times[-1] - times[0] + 1
    stops = times[times >= times[0] + width - 1] if ends is None else np.asarray(ends)
    bounds = np.searchsorted(times, [stops - width, stops], side="right")
    return np.array([statistic(values[first:last]) for first, last in bounds.T])


def low_pass(values: Floats, cutoff: float) -> Floats:
    """A zero-phase Butterworth filter, with `cutoff` as a share of the Nyquist frequency.

    In second-order sections: as one polynomial, an order-8 filter goes wrong at low cut-offs.
    """
    from scipy import signal  # slow to import

    padding = min(len(values) - 1, 3 * (_FILTER_ORDER + 1))
    return np.asarray(
        signal.sosfiltfilt(signal.butter(_FILTER_ORDER, cutoff, output="sos"), values, padlen=padding)
    )


def shared_times(several: Sequence[Series]) -> Floats:
    return reduce(np.intersect1d, [times for times, _ in several])


def across_series(
    several: Sequence[Series],
    statistic: Callable[[Floats], float],
    at: ArrayLike | None = None,
    cutoff: float | None = None,
) -> Floats:
    """A statistic across series of their values nearest each time; by default, the times that all share."""
    moments = shared_times(several) if at is None else np.asarray(at)
    nearest = [
        (low_pass(values, cutoff) if cutoff else values)[
            np.searchsorted((times[1:] + times[:-1]) / 2, moments)
        ]
        for times, values in several
    ]
    return np.array([statistic(column) for column in np.transpose(nearest)])
