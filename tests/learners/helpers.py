import gymnasium
import numpy as np
from gymnasium.spaces import Box

from rlassay.learners.actor_critic import ActorCritic
from rlassay.learners.interface import Setup
from rlassay.learners.settings import ALGORITHMS, LearnerSettings
from rlassay.rollout.episode import run_episode


class Probe(gymnasium.Env):
    """A tiny environment from `rule(state, action) -> (next state, reward, terminated, truncated)`.

    It observes its state and a clock. All probes have the same spaces, so they share compiled updates.
    """

    observation_space, action_space = Box(-100, 100, (2,)), Box(0, 4, (1,))

    def __init__(self, rule, starts=(0,)):
        self.rule, self.starts = rule, starts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.choice(self.starts)
        return np.float32([self.state, self.state]), {}

    def step(self, action):
        self.state, *outcome = self.rule(self.state, action[0])
        return np.float32([self.state, self.state]), *outcome, {}


def new_learner(env, name, seed=0, **settings):
    setup = Setup(env.observation_space, env.action_space, seed, exact=(1,) if isinstance(env, Probe) else ())
    return ActorCritic(setup, ALGORITHMS[name], LearnerSettings(**settings))


def trained(env, name, episodes, seed=0, **settings):
    learner = new_learner(env, name, seed, **settings)
    for episode in range(episodes):
        learner.start_episode(episode / episodes)
        run_episode(env, learner.act, seed=episode, on_step=learner.learn)
    return learner
