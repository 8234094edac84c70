"""The replay memory, which keeps each step with its n-step return."""

from typing import NamedTuple

import numpy as np

from rlassay.rollout.policy import Floats

_RETURN, _WEIGHT, _BOOTSTRAP, _REST = range(4)


class Sample(NamedTuple):
    """Steps whose value is `returns + bootstraps x (the value of later_observations)`."""

    observations: Floats
    actions: Floats
    returns: Floats
    weights: Floats  # the sum of the discounts in each return
    bootstraps: Floats
    later_observations: Floats


class Replay:
    """A step's return grows with each later step of its episode, up to `horizon` of them.

    A full memory forgets its older half.
    """

    def __init__(self, observed: int, actions: int, capacity: int, horizon: int, discount: float) -> None:
        self._rows = np.zeros((max(capacity, 2 * horizon), _REST + 2 * observed + actions), np.float32)
        self._observation = slice(_REST, _REST + observed)
        self._later = slice(_REST + observed, _REST + 2 * observed)
        self._action = slice(_REST + 2 * observed, None)
        self._horizon, self._discount = horizon, discount
        self._size = self._open = 0

    def add(
        self, observation: Floats, action: Floats, reward: float, later: Floats, terminated: bool, last: bool
    ) -> None:
        """Keep a step. `last` ends the episode; only `terminated` says that nothing would have followed."""
        if self._size == len(self._rows):
            self._size //= 2
            self._rows[: self._size] = self._rows[-self._size :]
        row = self._rows[self._size]
        row[:_REST] = 0, 0, 1
        row[self._observation] = observation
        row[self._action] = action
        self._size += 1
        self._open = min(self._open + 1, self._horizon)

        growing = self._rows[self._size - self._open : self._size]
        discounts = growing[:, _BOOTSTRAP]
        growing[:, _RETURN] += discounts * reward
        growing[:, _WEIGHT] += discounts
        discounts *= 0 if terminated else self._discount
        growing[:, self._later] = later
        if last:
            self._open = 0

    def sample(self, count: int, rng: np.random.Generator) -> Sample:
        rows = self._rows.take(rng.integers(self._size, size=count), axis=0)
        return Sample(
            rows[:, self._observation],
            rows[:, self._action],
            rows[:, _RETURN],
            rows[:, _WEIGHT],
            rows[:, _BOOTSTRAP],
            rows[:, self._later],
        )
