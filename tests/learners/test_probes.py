"""The critic estimates the discounted sum of centred rewards, so each test adds the centre's own sum back."""

import gymnasium
import numpy as np
import pytest

from rlassay.learners.interface import DivergedError
from rlassay.rollout.episode import run_episode
from tests.learners.helpers import Probe, trained

BOTH = pytest.mark.parametrize("name", ["DDPG", "TD3"])


def q(learner, state, action, discounted_steps):
    return learner.value([state, state], [action]) + learner.scaling.reward_centre * discounted_steps


@BOTH
def test_one_step_is_worth_its_reward_and_the_actor_finds_the_best_action(name):
    env = Probe(lambda state, action: (0, 5 - (action - state) ** 2 / 4, True, False), starts=(1, 3))
    learner = trained(env, name, 1500)
    for state in (1, 3):
        assert q(learner, state, state, 1) == pytest.approx(5, abs=0.05)
        assert q(learner, state, 2, 1) == pytest.approx(4.75, abs=0.05)
        assert learner.policy()([state, state]) == pytest.approx(state, abs=0.3)


@BOTH
@pytest.mark.parametrize("return_steps", [1, 2, 5])
def test_a_late_reward_is_discounted_once_for_each_step(name, return_steps):
    env = Probe(lambda state, action: (state + 1, 8.0 * (state == 2), state == 2, False))
    learner = trained(env, name, 400, discount=0.5, return_steps=return_steps)
    values = [q(learner, state, 2, steps) for state, steps in enumerate([1.75, 1.5, 1])]
    assert values == pytest.approx([2, 4, 8], abs=0.15)


@BOTH
@pytest.mark.parametrize(("terminated", "worth", "steps"), [(False, 2, 2), (True, 1, 1)])
def test_values_carry_through_truncation_and_not_through_termination(name, terminated, worth, steps):
    env = Probe(lambda state, action: (state, float(state), terminated, not terminated), starts=(0, 1))
    learner = trained(env, name, 1200, discount=0.5)
    assert [q(learner, state, 2, steps) for state in (0, 1)] == pytest.approx([0, worth], abs=0.08)


def test_staying_alive_still_pays_when_every_step_pays_alike():
    """Centring these rewards would make stopping at once as good as going on."""
    env = Probe(lambda state, action: (state + 1, 1.0, action < 2 or state == 3, False))
    learner = trained(env, "TD3", 500, discount=1, return_steps=1)
    assert run_episode(env, learner.policy(), seed=0).total_reward == 4
    assert learner.scaling.reward_centre == 0


@BOTH
def test_the_actor_reaches_either_end_of_its_box(name):
    env = Probe(lambda state, action: (0, state * action, True, False), starts=(-1, 1))
    policy = trained(env, name, 600).policy()
    assert (policy([-1, -1]), policy([1, 1])) == (0, 4)


def test_divergence_is_an_error():
    with pytest.raises(DivergedError), np.errstate(all="ignore"):
        trained(Probe(lambda state, action: (0, action, True, False)), "DDPG", 200, critic_rate=1e30)


def test_td3_swings_the_pendulum_up():
    env = gymnasium.make("Pendulum-v1")
    policy = trained(env, "TD3", 80).policy()
    assert np.mean([run_episode(env, policy, seed=1000 + seed).total_reward for seed in range(30)]) > -250
