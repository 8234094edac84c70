"""Two-sided bounds on a mean, by either method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rlassay.stats.betting import betting_bound
from rlassay.stats.gaffke import gaffke_bound
from rlassay.stats.scores import Scores

Method = Literal["gaffke", "betting"]


def lower_bound(alternatives: Sequence[Scores], alpha: float, method: Method) -> float:
    """The best lower bound from several scorings of one sample, which share the error rate `alpha`."""
    if method == "betting":
        return betting_bound(alternatives, alpha)
    return max(gaffke_bound(scores, alpha / len(alternatives)) for scores in alternatives)


@dataclass(frozen=True, eq=False)
class Basis:
    """Scores whose means are at most the quantity (`below`) and at most its negative (`above`)."""

    below: Sequence[Scores]
    above: Sequence[Scores]

    def bounds(self, level: float, method: Method) -> tuple[float, float]:
        alpha = (1 - level) / 2
        return lower_bound(self.below, alpha, method), 0.0 - lower_bound(self.above, alpha, method)

    def project(self, level: float, times: float) -> tuple[float, float]:
        """The betting bounds of a sample that is `times` as large, and just like this one."""
        sides = ([scores.repeated(times) for scores in side] for side in (self.below, self.above))
        return Basis(*sides).bounds(level, "betting")
