"""The result of every interval in rlassay."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Caveat = Literal["approximate", "adaptive", "suspect"]


@dataclass(frozen=True)
class Interval:
    """An estimate with a two-sided confidence interval.

    Attributes:
        estimate: NaN when nothing was observed.
        level: The least probability that such an interval holds the truth.
        observed: The units that were seen in full.
        missing: The units that were wholly or partly unknown, which each bound takes at their worst.
        limits: The least and the greatest value that the quantity can have.
        difference: Whether the quantity is one thing minus another.
        caveats: `approximate` rests on a fitted model, `adaptive` compares with an average over time, and
            `suspect` comes from data that contradict the assumptions.
        project: Gives the betting bounds of a sample that is so many times as large, and just like this one.
    """

    estimate: float
    lower: float
    upper: float
    level: float
    method: str
    observed: int
    missing: int
    limits: tuple[float, float]
    difference: bool = False
    caveats: frozenset[Caveat] = frozenset()
    project: Callable[[float], tuple[float, float]] | None = field(default=None, repr=False, compare=False)
