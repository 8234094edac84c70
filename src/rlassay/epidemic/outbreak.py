"""One episode, in the terms of reinforcement learning. Both Gymnasium environments are built on it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlassay.epidemic import clock
from rlassay.epidemic.names import ACTION_NAMES, COMPARTMENTS, DEAD, HOSPITALISED, MILD, WINDOWS
from rlassay.epidemic.parameters import Parameters
from rlassay.epidemic.population import draw_world
from rlassay.epidemic.world import Array


class Outbreak:
    def __init__(self, parameters: Parameters, rules: Array, random: np.random.Generator) -> None:
        self.parameters = parameters
        self.world, exposed = draw_world(parameters, rules, random)
        self.day = 0
        self._new_deaths = 0
        self._counts = self.world.town["counts"][0]
        self._windows = self.world.town["windows"][0]
        self._rewards, self._poverty = self.world.days["reward"], self.world.days["poverty"]
        clock.start(self.world, exposed)

    @property
    def is_over(self) -> bool:
        return self.day == self.parameters.days

    def advance(self, action: ArrayLike, threads: int = 1) -> float:
        """Live one step under an action. Returns the reward."""
        self._open_windows(action)
        first_day, dead = self.day, self._counts[DEAD]
        self.day = min(first_day + self.parameters.days_per_step, self.parameters.days)
        clock.run_days(self.world, first_day, self.day)
        self._new_deaths = int(self._counts[DEAD] - dead)
        return sum(self._rewards[first_day : self.day].tolist()) / (self.day - first_day)

    def _open_windows(self, action: ArrayLike) -> None:
        numbers = np.asarray(action, float)
        if numbers.shape != (len(ACTION_NAMES),) or np.isnan(numbers).any():
            raise ValueError(f"An action is {len(ACTION_NAMES)} numbers of days, not {action!r}")
        week, per_day = self.parameters.days_per_step, self.parameters.ticks_per_day
        ticks = [int(min(max(days, 0), week) * per_day + 0.5) for days in numbers.tolist()]
        now = self.day * per_day
        # The next step sets its own windows, so one that runs past this step's end stops there.
        self._windows[:] = [
            (now + start, now + start + length) for start, length in zip(ticks[::2], ticks[1::2], strict=True)
        ]

    def observation(self) -> NDArray[np.float32]:
        counts, people = self._counts.tolist(), self.parameters.people
        poverty = self._poverty[self.day - 1] if self.day else 0
        shares = [
            counts[MILD] / people,
            counts[HOSPITALISED] / people,
            poverty,
            self.day / self.parameters.days,
        ]
        return np.array(shares, np.float32)

    def info(self) -> dict[str, int]:
        """How many people are in each compartment, and `cost`, the deaths in the last step."""
        return dict(zip(COMPARTMENTS, self._counts.tolist(), strict=True), cost=self._new_deaths)

    def trace(self) -> dict[str, Array]:
        days = self.world.days[: self.day]
        return {
            "day": np.arange(1, self.day + 1),
            **dict(zip(COMPARTMENTS, days["counts"].T / self.parameters.people, strict=True)),
            "poverty": days["poverty"].copy(),
            **dict(zip(WINDOWS, days["open_ticks"].T / self.parameters.ticks_per_day, strict=True)),
        }
