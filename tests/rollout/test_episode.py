import gymnasium
import numpy as np
from gymnasium.spaces import Box

from rlassay.rollout.episode import run_episode


class Counter(gymnasium.Env):
    """Counts up in one array that it reuses, and ends at `stop`."""

    observation_space = action_space = Box(0, 100, (1,))

    def reset(self, *, seed=None, options=None):
        self.count, self.stop = np.zeros(1, np.float32), (options or {}).get("stop")
        return self.count, {"seed": seed}

    def step(self, action):
        self.count += 1
        info = {"cost": 2} if self.count[0] == 1 else {"last": True}
        return self.count, np.float32(action[0]), np.bool_(self.count[0] == self.stop), False, info


def test_an_episode_keeps_each_state_although_the_environment_reuses_its_array():
    episode = run_episode(Counter(), np.copy, seed=7, options={"stop": 3})
    assert np.ravel(episode.observations).tolist() == [0, 1, 2, 3]
    assert np.ravel(episode.actions).tolist() == episode.rewards == [0, 1, 2]
    assert (episode.total_reward, episode.mean_reward) == (3, 1)
    assert episode.costs == [2, None, None]
    assert (episode.infos[0], episode.final_info) == ({"seed": 7}, {"last": True})
    assert episode.terminated is True
    assert episode.truncated is False


def test_a_step_limit_truncates_and_never_terminates():
    seen = []
    episode = run_episode(Counter(), lambda count: count, max_steps=2, on_step=seen.append)
    assert (episode.terminated, episode.truncated) == (False, True)
    assert [(step.observation[0], step.next_observation[0], step.truncated) for step in seen] == [
        (0, 1, False),
        (1, 2, True),
    ]


def test_ending_on_the_limit_is_not_a_truncation():
    episode = run_episode(Counter(), lambda count: count, options={"stop": 2}, max_steps=2)
    assert (episode.terminated, episode.truncated) == (True, False)


def test_a_discrete_environment_repeats_under_one_seed():
    env = gymnasium.make("FrozenLake-v1")
    first, again = (run_episode(env, lambda state: state % 4, seed=3) for _ in range(2))
    assert first.observations == again.observations
    assert len(first.observations) == len(first.actions) + 1
