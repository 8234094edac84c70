"""What is declared about a log, and the scale on which its returns lie between 0 and 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rlassay.stats.scores import Floats

# `unknown` is for a log that could hide a logger that learned, and is treated as `adaptive` is.
Logging = Literal["fixed", "adaptive", "unknown"]

_BASELINES = (0.0, 0.5, 1.0)
# A baseline is worth nothing once the weights could be far larger than any log is long.
_LARGEST_USEFUL_WEIGHT = 1e12


@dataclass(frozen=True)
class Design:
    """What the answer takes on trust.

    Attributes:
        floor: The least probability that the logger gave any action that the new policy may take.
        gaps: Whether a decision could turn out to have no known weight, even if none here did.
    """

    reward_range: tuple[float, float]
    floor: float | None = None
    logging: Logging = "fixed"
    horizon: int = 1
    discount: float = 1.0
    gaps: bool = True

    def step_range(self, step: int) -> tuple[float, float]:
        """A sequence that has ended earns 0, so after the first step the range takes that in."""
        low, high = self.reward_range
        return (low, high) if step == 0 else (min(low, 0.0), max(high, 0.0))

    @cached_property
    def _discounted_ranges(self) -> Floats:
        return np.array([np.multiply(self.step_range(t), self.discount**t) for t in range(self.horizon)])

    @property
    def return_range(self) -> tuple[float, float]:
        low, high = self._discounted_ranges.sum(axis=0)
        return float(low), float(high)

    @property
    def span(self) -> float:
        return self.return_range[1] - self.return_range[0]

    @cached_property
    def shares(self) -> Floats:
        """Each step's share of the range of the return."""
        return np.diff(self._discounted_ranges)[:, 0] / self.span

    def least_scores(self, improvement: bool) -> dict[float, float]:
        """Each baseline `c` that may be used, and the least score that a sequence can have with it."""
        if self.floor is None or self.floor**self.horizon < 1 / _LARGEST_USEFUL_WEIGHT:
            return {0.0: -1.0 if improvement else 0.0}
        largest = self.floor ** -np.arange(self.horizon + 1.0)
        least = {}
        for baseline in _BASELINES:
            before, after = baseline * (1 - largest[:-1]), baseline * (1 - largest[1:])
            # Beside a best logged reward, the new policy scores least by avoiding the action, or by a gap.
            outdone = before - 1 if self.gaps else baseline - 1
            least[baseline] = float(self.shares @ (np.minimum(after, outdone) if improvement else after))
        return least

    def in_reward_units(self, scaled: float) -> float:
        return self.return_range[0] + scaled * self.span
