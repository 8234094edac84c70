"""Gaffke's lower confidence bound for the mean of independent values with a known floor.

The bound is the `alpha` quantile of `S = D0 * floor + sum(Di * xi)`, with `D ~ Dirichlet(1, ..., 1)`
(Gaffke, 2005). Writing `D` as normalised exponentials `E` turns `S <= t` into `sum(Ei * (xi - t)) <= 0`,
whose probability is computed here without sampling.
"""

import math
from functools import partial
from statistics import NormalDist

import numpy as np

from rlassay.stats.roots import rising_root
from rlassay.stats.scores import Floats, Scores

_LARGEST_FOR_RECURSION = 40

# Frequencies, in units of one over the tilted law's standard deviation. That law's tails are at most
# exponential, so this step aliases by about exp(-20). A dominant point makes the transform decay slowly,
# and the taper then does the work of a far longer sum.
_STEP = 2 * math.pi / 20
_FREQUENCIES = (_STEP * (np.arange(320) + 0.5)).reshape(10, 32)
_TAPER = np.exp(-30 * (_FREQUENCIES / _FREQUENCIES.max()) ** 8)


def gaffke_bound(scores: Scores, alpha: float) -> float:
    """A bound that exceeds the true mean with probability at most `alpha`, which is at most 1/4."""
    above = scores.excess > 0
    if not above.any():
        return scores.floor
    top = float(scores.excess.max())
    values = np.append(0.0, scores.excess[above] / top)
    counts = np.append(1 + scores.counts[~above].sum(), scores.counts[above])
    return scores.floor + top * _quantile(values, counts, alpha)


def _quantile(values: Floats, counts: Floats, alpha: float) -> float:
    size = float(counts.sum())
    if len(values) == 2:
        law = partial(_by_beta, round(counts[1]), round(counts[0]))
    elif size <= _LARGEST_FOR_RECURSION:
        law = partial(_by_recursion, np.repeat(values, np.rint(counts).astype(int)).tolist())
    else:
        law = partial(_by_inversion, values, counts)

    def log_ratio(point: float) -> tuple[float, float]:
        log_probability, slope = law(point)
        return log_probability - math.log(alpha), slope

    mean = float(values @ counts) / size
    spread = math.sqrt(float((values - mean) ** 2 @ counts)) / size
    start = mean * math.exp(NormalDist().inv_cdf(alpha) * spread / mean)
    return rising_root(log_ratio, 0.0, mean, start, 1e-7)


def _by_beta(ones: int, zeros: int, point: float) -> tuple[float, float]:
    """`log P(S <= point)` and its slope for two values, as the binomial tail that equals the Beta law's.

    Below the mean its terms die out within a few standard deviations. SciPy's version is slow to import.
    """
    further = np.arange(min(zeros - 1, 40 + 12 * math.isqrt(min(ones, zeros))))
    tail = 1 + np.cumprod((zeros - 1 - further) / (ones + 1 + further) * point / (1 - point)).sum()
    log_ways = math.lgamma(ones + zeros) - math.lgamma(ones + 1) - math.lgamma(zeros)
    log_first = log_ways + ones * math.log(point) + (zeros - 1) * math.log1p(-point)
    return log_first + math.log(tail), float(ones / (point * tail))


def _by_recursion(values: list[float], point: float) -> tuple[float, float]:
    """`log P(S <= point)` and its slope, by the recursion for a B-spline whose knots are the values.

    The exponentials below and above the point are spent against each other in turn. Being memoryless,
    the one above runs out first with probability `below / (below + above)`. Every step is a convex
    combination, so nothing cancels.
    """
    belows = [point - value for value in values if value < point]
    aboves = [value - point for value in values if value >= point]
    reached = [1.0] + [0.0] * (len(aboves) - 1)
    probability = density = 0.0
    for below in belows:
        carried = 0.0
        for position, above in enumerate(aboves):
            density = (reached[position] + carried) / (below + above)
            reached[position], carried = density * above, density * below
        probability += carried
    if probability == 0:
        return -math.inf, 0.0
    return math.log(probability), (len(values) - 1) * density / probability


def _by_inversion(values: Floats, counts: Floats, point: float) -> tuple[float, float]:
    """`log P(S <= point)` and its slope, by inverting the moment generating function at its saddle point."""
    gaps = (values - point) / point
    tilt = _saddle(gaps, counts)
    scales = np.append(gaps / (1 + tilt * gaps), 1 / tilt)  # the last stands for the inversion's pole
    shapes = np.append(counts, 1.0)
    spread = math.sqrt(scales**2 @ shapes)
    mass = density = 0.0
    for frequencies, taper in zip(_FREQUENCIES / spread, _TAPER, strict=True):
        turns = np.outer(frequencies, scales)
        transform = taper * np.exp(-0.5 * np.log1p(turns**2) @ shapes + 1j * (np.arctan(turns) @ shapes))
        mass += transform.real.sum()
        density += (transform * (tilt - 1j * frequencies)).real.sum()
        if abs(transform[-1]) < 1e-11:
            break
    log_height = -float(np.log1p(tilt * gaps) @ counts)
    log_probability = log_height + math.log(mass * _STEP / (math.pi * spread * tilt))
    return log_probability, float((counts.sum() - 1) * density / (mass * point))


def _saddle(gaps: Floats, counts: Floats) -> float:
    """The tilt in (0, 1) that minimises `prod((1 + tilt * gap) ** -count) / tilt`."""

    def gradient(tilt: float) -> tuple[float, float]:
        scales = gaps / (1 + tilt * gaps)
        spread = math.sqrt(scales**2 @ counts + tilt**-2)
        return -float(scales @ counts + 1 / tilt) / spread, spread

    return rising_root(gradient, 0.0, 1.0, 2 / math.sqrt(gaps**2 @ counts), 1e-3)
