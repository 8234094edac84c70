"""A user's learner, which needs no JAX."""

import numpy as np
from own_faults import strike, wait_for


class Steady:
    """Explores at random, and then always takes one action."""

    def __init__(self, setup, level=0.5, fails=None, gate=None):
        strike(fails)
        wait_for(gate)
        self.box, self.rng = setup.action_space, np.random.default_rng(setup.seed)
        self.action = self.box.high * (np.nan if fails == "diverge" else level)

    def start_episode(self, progress):
        assert 0 <= progress < 1

    def act(self, observation):
        return np.float32(self.action * self.rng.uniform(0.9, 1))

    def learn(self, transition):
        pass

    def policy(self):
        return lambda observation: self.action
