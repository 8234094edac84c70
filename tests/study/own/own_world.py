"""A user's environment."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Tank(gymnasium.Env):
    """Keep a leaking tank's level near 0.5 for four steps."""

    observation_space, action_space = Box(0, 1, (2,)), Box(0, 1, (1,))

    def __init__(self, leak=0.5):
        self.leak = leak

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.steps = self.np_random.random(), 0
        return np.float32([self.level, 0]), {}

    def step(self, action):
        self.level, self.steps = (1 - self.leak) * self.level + self.leak * action[0], self.steps + 1
        return np.float32([self.level, self.steps / 4]), -abs(self.level - 0.5), self.steps == 4, False, {}


if "Tank-v0" not in gymnasium.registry:
    gymnasium.register("Tank-v0", Tank)
