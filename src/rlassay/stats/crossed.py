"""The mean of a table whose rows and columns are both random samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True)
class CrossedMean:
    """An estimate with its two-sided interval, whose ends are NaN when the table is too small for one."""

    estimate: float
    lower: float
    upper: float
    level: float


def crossed_mean(table: ArrayLike, level: float = 0.95, *, fixed_rows: bool = False) -> CrossedMean:
    """The grand mean, with a t interval that allows for drawing both the rows and the columns again.

    Its variance is var(row means) / rows + var(column means) / columns, which counts the cells' own noise
    twice and so errs on the wide side (Owen 2007). Each part brings its own t quantile (Banerjee 1961),
    since with a handful of rows Satterthwaite's degrees of freedom are too generous.
    With `fixed_rows` only the columns are a sample, and this is Student's interval on their means.
    """
    cells = np.atleast_2d(np.asarray(table, np.float64))
    margins = [cells.mean(axis=0)] if fixed_rows else [cells.mean(axis=0), cells.mean(axis=1)]
    estimate = float(cells.mean())
    if any(len(means) < 2 for means in margins):
        return CrossedMean(estimate, np.nan, np.nan, level)
    squares = [
        stdtrit(len(means) - 1, (1 + level) / 2) ** 2 * means.var(ddof=1) / len(means) for means in margins
    ]
    reach = float(np.sqrt(sum(squares)))
    return CrossedMean(estimate, estimate - reach, estimate + reach, level)
