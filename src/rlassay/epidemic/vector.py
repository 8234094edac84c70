"""Many epidemics at once, as a native Gymnasium vector environment."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlassay.epidemic.env import EpidemicEnv, at_least_one, spaces_for
from rlassay.epidemic.outbreak import Outbreak, checked_action
from rlassay.epidemic.parameters import checked
from rlassay.epidemic.rules import rules_from
from rlassay.epidemic.world import Array


class EpidemicVectorEnv(VectorEnv[Array, Array, Array]):
    """Independent worlds that step together.

    World `i` of `reset(seed=s)` is the single environment's world of seed `s + i`. The step after an
    episode's last one resets that world, and ignores its action. `threads` share out the worlds.
    """

    observation_names = EpidemicEnv.observation_names
    exact_observations = EpidemicEnv.exact_observations
    action_names = EpidemicEnv.action_names

    def __init__(
        self, num_envs: int = 1, *, threads: int = 1, render_mode: None = None, **parameters: Any
    ) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.parameters = checked(**parameters)
        self.num_envs = at_least_one("num_envs", num_envs)
        self.single_observation_space, self.single_action_space = spaces_for(self.parameters)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._threads = min(at_least_one("threads", threads), num_envs)
        self._rules = rules_from(self.parameters)
        self._randoms = [np_random()[0] for _ in range(num_envs)]
        self._outbreaks: dict[int, Outbreak] = {}

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start every world afresh, or those that `options["reset_mask"]` marks."""
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + index for index in range(self.num_envs)]
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        if len(seed) != self.num_envs or chosen.shape != (self.num_envs,):
            raise ValueError(
                f"A list of seeds or a reset_mask needs {self.num_envs} entries, one for each world"
            )
        for index in np.flatnonzero(chosen).tolist():
            if seed[index] is not None:
                self._randoms[index] = np_random(seed[index])[0]
            self._restart(index)
        return self._observations(), self._infos()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        outbreaks, days = self._started(), checked_action(actions, self.action_space.shape)
        rewards = np.zeros(self.num_envs)

        def take_turns(first: int) -> None:
            for index in range(first, self.num_envs, self._threads):
                if outbreaks[index].is_over:
                    self._restart(index)
                else:
                    rewards[index] = outbreaks[index].advance(days[index])

        if self._threads == 1:
            take_turns(0)
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(take_turns, range(self._threads)))
        terminated = np.array([outbreak.is_over for outbreak in self._started()])
        return self._observations(), rewards, terminated, np.zeros(self.num_envs, bool), self._infos()

    def trace(self, index: int) -> dict[str, Array]:
        """One world's episode so far, as `EpidemicEnv.trace` gives it."""
        return self._started()[index].trace()

    def _restart(self, index: int) -> None:
        self._outbreaks[index] = Outbreak(self.parameters, self._rules, self._randoms[index])

    def _started(self) -> list[Outbreak]:
        if len(self._outbreaks) < self.num_envs:
            raise ResetNeeded("Call reset() to start every world")
        return [self._outbreaks[index] for index in range(self.num_envs)]

    def _observations(self) -> Array:
        return np.array([outbreak.observation() for outbreak in self._started()])

    def _infos(self) -> dict[str, Any]:
        """An array for each key, beside Gymnasium's mask of the worlds that have it: all of them."""
        infos = [outbreak.info() for outbreak in self._started()]
        columns = {name: np.array([info[name] for info in infos]) for name in infos[0]}
        return columns | {f"_{name}": np.ones(self.num_envs, bool) for name in columns}
