"""The epidemic as a Gymnasium environment."""

from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from rlassay.epidemic.names import ACTION_NAMES, OBSERVATION_NAMES
from rlassay.epidemic.outbreak import Outbreak, checked_action
from rlassay.epidemic.parameters import Parameters, checked
from rlassay.epidemic.rules import rules_from
from rlassay.epidemic.world import Array

Vector = NDArray[np.float32]


def spaces_for(parameters: Parameters) -> tuple[Space[Any], Space[Any]]:
    """The observation space and the action space."""
    return Box(0, 1, (len(OBSERVATION_NAMES),)), Box(0, parameters.days_per_step, (len(ACTION_NAMES),))


def at_least_one(name: str, count: int) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"{name} must be a whole number from 1, not {count!r}")
    return count


class EpidemicEnv(gymnasium.Env[Vector, Vector]):
    """Steer an epidemic week by week, with lockdowns and vaccination drives.

    The keyword arguments are those of `Parameters`. `threads` share the work of one large world, and never
    change its result. Actions outside the box are clipped to it.
    """

    observation_names = OBSERVATION_NAMES
    exact_observations = ("elapsed",)  # a clock is read, not measured, so noise must leave it alone
    action_names = ACTION_NAMES

    def __init__(self, *, threads: int = 1, render_mode: None = None, **parameters: Any) -> None:
        self.parameters = checked(**parameters)
        self.observation_space, self.action_space = spaces_for(self.parameters)
        self._threads = at_least_one("threads", threads)
        self._rules = rules_from(self.parameters)
        self._outbreak: Outbreak | None = None

    @property
    def outbreak(self) -> Outbreak:
        if self._outbreak is None:
            raise ResetNeeded("Call reset() to start an episode")
        return self._outbreak

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._outbreak = None  # free the old world before the new one is drawn
        self._outbreak = Outbreak(self.parameters, self._rules, self.np_random)
        return self._outbreak.observation(), self._outbreak.info()

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        outbreak = self.outbreak
        if outbreak.is_over:
            raise ResetNeeded("The episode is over: call reset() to start another")
        reward = outbreak.advance(checked_action(action, self.action_space.shape), self._threads)
        return outbreak.observation(), reward, outbreak.is_over, False, outbreak.info()

    def trace(self) -> dict[str, Array]:
        """The episode so far, with a row for each day's end.

        The columns are `day` (from 1), each compartment's share of people, `poverty`, and the share of the
        day that the lockdown and each vaccination drive were in force.
        """
        return self.outbreak.trace()


def warm_up() -> None:
    """Compile the simulator into Numba's cache on disk, so that worker processes need only load it."""
    env = EpidemicEnv(people=10, days=1)
    env.reset(seed=0)
    env.step(np.zeros(len(ACTION_NAMES), np.float32))
