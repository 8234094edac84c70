"""One episode, in the terms of reinforcement learning. Both Gymnasium environments are built on it."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlassay.epidemic import clock
from rlassay.epidemic.founding import found_world
from rlassay.epidemic.names import COMPARTMENTS, DEAD, HOSPITALISED, MILD, WINDOWS
from rlassay.epidemic.parameters import Parameters
from rlassay.epidemic.world import Array


def checked_action(action: ArrayLike, shape: tuple[int, ...] | None) -> NDArray[np.float64]:
    numbers = np.asarray(action, float)
    if numbers.shape != shape:
        raise ValueError(f"The action must have shape {shape}, not {numbers.shape}")
    if any(map(math.isnan, numbers.ravel().tolist())):
        raise ValueError("The action holds NaN")
    return numbers


class Outbreak:
    """A world and its clock. It keeps no view of the world's arrays, so it can be copied or pickled."""

    def __init__(self, parameters: Parameters, rules: Array, random: np.random.Generator) -> None:
        self.parameters = parameters
        self.world = found_world(parameters, rules, random)
        self.day = 0
        self._counts: list[int] = self.world.town["counts"][0].tolist()
        self._poverty = 0.0
        self._new_deaths = 0

    @property
    def is_over(self) -> bool:
        return self.day == self.parameters.days

    def advance(self, action: NDArray[np.float64], threads: int = 1) -> float:
        """Live one step under an action. Returns the reward."""
        week, per_day = self.parameters.days_per_step, self.parameters.ticks_per_day
        ticks = [
            int((0 if days < 0 else week if days > week else days) * per_day + 0.5)
            for days in action.tolist()
        ]
        # The next step sets its own windows, so one that runs past this step's end stops there.
        town = self.world.town
        town["step_start"][0], town["windows"].flat[:] = self.day * per_day, ticks
        days = range(self.day, min(self.day + week, self.parameters.days))
        clock.run_days(self.world, days, per_day, threads)

        lived, dead_before = self.world.days[days.start : days.stop], self._counts[DEAD]
        self.day, self._counts, self._poverty = days.stop, town["counts"][0].tolist(), lived["poverty"][-1]
        self._new_deaths = self._counts[DEAD] - dead_before
        return math.fsum(lived["reward"].tolist()) / len(days)

    def observation(self) -> NDArray[np.float32]:
        people, elapsed = self.parameters.people, self.day / self.parameters.days
        mild, hospitalised = self._counts[MILD] / people, self._counts[HOSPITALISED] / people
        return np.array([mild, hospitalised, self._poverty, elapsed], np.float32)

    def info(self) -> dict[str, int]:
        """How many people are in each compartment, and `cost`, the deaths in the last step."""
        return dict(zip(COMPARTMENTS, self._counts, strict=True), cost=self._new_deaths)

    def trace(self) -> dict[str, Array]:
        days = self.world.days[: self.day]
        return {
            "day": np.arange(1, self.day + 1),
            **dict(zip(COMPARTMENTS, days["counts"].T / self.parameters.people, strict=True)),
            "poverty": days["poverty"].copy(),
            **dict(zip(WINDOWS, days["open_ticks"].T / self.parameters.ticks_per_day, strict=True)),
        }
