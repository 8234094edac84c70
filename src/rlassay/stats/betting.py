"""A lower confidence bound by betting, which allows dependent values and any number of looks.

A gambler who stakes the share `f` of their wealth on each value `Y` exceeding `m` ends with
`prod(1 + f * (Y - m) / (m - floor))`. If the values' conditional means average at most `m`, the mean of this
over fixed stakes ever reaches `1 / alpha` with probability at most `alpha` (Ville's inequality). No stake
depends on earlier values, so their order is immaterial.
"""

import math
from collections.abc import Sequence

import numpy as np

from rlassay.stats.roots import rising_root
from rlassay.stats.scores import Scores

# Twenty stakes, logit-spaced from 0.007 to 0.98, get nine tenths of the money. Alone they would stop the
# interval from narrowing on large samples of rare values, which is what the twelve smaller ones are for.
_USUAL = np.linspace(math.log(0.007 / 0.993), math.log(0.98 / 0.02), 20)
_STAKES = 1 / (1 + np.exp(-np.append(_USUAL, _USUAL[0] - np.arange(1, 13))))
_LOG_MONEY = np.log(np.repeat([0.9 / 20, 0.1 / 12], [20, 12]))
_NEAREST = 1e-60  # to the floor, as a share of the distance to the mean


def betting_bound(alternatives: Sequence[Scores], alpha: float) -> float:
    """A bound that exceeds the true mean with probability at most `alpha`.

    The alternatives score one sample in several ways that have the same mean, and share the money equally.
    """
    floor = max(scores.floor for scores in alternatives)
    room = max(scores.floor - floor + scores.mean_excess for scores in alternatives)
    if room <= 0:
        return floor
    needed = math.log(len(alternatives) / alpha)

    def shortfall(log_share: float) -> tuple[float, float]:
        log_wealth, slope = _log_wealth(alternatives, floor, room * math.exp(log_share))
        return needed - log_wealth, -slope

    nearest = math.log(_NEAREST)
    if shortfall(nearest)[0] >= 0:
        return floor
    return floor + room * math.exp(rising_root(shortfall, nearest, 0.0, -0.2, 1e-7))


def _log_wealth(alternatives: Sequence[Scores], floor: float, height: float) -> tuple[float, float]:
    """The log of the wealth from betting against a mean of `floor + height`, and its slope in log height."""
    logs, slopes = [], []
    for scores in alternatives:
        distance = floor - scores.floor + height
        gains = np.outer(_STAKES, scores.excess / distance - 1)
        logs.append(_LOG_MONEY + np.log1p(gains) @ scores.counts)
        slopes.append(-((gains + _STAKES[:, None]) / (1 + gains)) @ scores.counts * height / distance)
    log_wealths = np.concatenate(logs)
    richest = log_wealths.max()
    shares = np.exp(log_wealths - richest)
    return float(richest + np.log(shares.sum())), float(shares @ np.concatenate(slopes) / shares.sum())
