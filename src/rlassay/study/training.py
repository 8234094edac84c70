"""The schedule of a run: training episodes that explore, and tests that don't."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from gymnasium import Env
from numpy.typing import NDArray

from rlassay.learners.interface import DivergedError, Learner
from rlassay.rollout.episode import Episode, run_episode
from rlassay.study.tasks import Components, Task

Columns = dict[str, NDArray[Any]]


def train(task: Task, env: Env[Any, Any], learner: Learner, run: int) -> Iterator[tuple[bool, Episode]]:
    """Each episode as it ends, after whether it was a test, until the budget is spent."""
    protocol, steps = task.protocol, 0
    for number in count():
        progress = steps / protocol.steps if protocol.steps else number / (protocol.episodes or 1)
        if progress >= 1:
            return
        world, longest = task.training_world(run, number), protocol.longest_episode
        if (number + 1) % protocol.test_every == 0:
            yield True, run_episode(env, learner.policy(), seed=world, max_steps=longest)
        else:
            learner.start_episode(progress)
            episode = run_episode(env, learner.act, seed=world, max_steps=longest, on_step=learner.learn)
            steps += len(episode.rewards)
            yield False, episode


def step_columns(episodes: Iterator[tuple[bool, Episode]], components: Components) -> Columns:
    """The step table of the true states and executed actions. Closing rows have NaN for what they lack."""
    parts = [_episode_arrays(number, test, episode) for number, (test, episode) in enumerate(episodes)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    states, actions = columns.pop("states"), columns.pop("actions")
    return columns | dict(
        zip(components.observations + components.actions, [*states.T, *actions.T], strict=True)
    )


def _episode_arrays(number: int, test: bool, episode: Episode) -> Columns:
    length = len(episode.rewards)
    states = np.array(episode.observations).reshape(length + 1, -1)
    actions = np.array(episode.actions).reshape(length, -1)
    for name, values in (("an action", actions), ("an observation", states), ("a reward", episode.rewards)):
        if not np.isfinite(values).all():
            raise DivergedError(f"{name} in episode {number} is not finite")
    step = np.arange(length + 1, dtype=np.int32)
    return {
        "phase": np.full(length + 1, test),
        "episode": np.full(length + 1, number, np.int32),
        "step": step,
        "reward": np.array([*episode.rewards, np.nan]),
        "terminated": (step == length - 1) & episode.terminated,
        "truncated": (step == length - 1) & episode.truncated,
        "states": states,
        "actions": np.vstack([actions, np.full((1, actions.shape[1]), np.nan, np.float32)]),
    }
