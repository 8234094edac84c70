"""The update rule of DDPG (Lillicrap et al. 2016) and TD3 (Fujimoto et al. 2018), compiled in bursts.

A burst is ten rounds, each of `delay` critic steps and one actor step, then one step of the adversary, if
there is one, and of the targets. Actions lie in [-1, 1].
"""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rlassay.learners.networks import Network, Widths, output
from rlassay.learners.replay import Sample
from rlassay.rollout.policy import WIDEST_INPUT

ROUNDS = 10
ADVERSARY_SHARE = 0.1
OVERSHOOT = 0.5


@dataclass(frozen=True)
class Rule:
    """Everything that shapes the compiled update. Runs with equal rules share one compilation."""

    actor: Widths
    critic: Widths
    delay: int
    target_rate: float


class Networks(NamedTuple):
    actor: Network
    critics: tuple[Network, ...]
    adversary: Network | None


class Batch(NamedTuple):
    """The standardised steps of one burst."""

    observations: Any
    actions: Any
    returns: Any
    bootstraps: Any
    later_observations: Any
    smoothing: Any  # TD3's noise on the target action, and 0 for DDPG


def executed(action: Any, opposed: Any) -> Any:
    """Noisy action-robust training (Tessler et al. 2019) executes a mix of the two players' actions."""
    return (1 - ADVERSARY_SHARE) * action + ADVERSARY_SHARE * opposed


def value(rule: Rule, critic: Array, observations: Array, actions: Array) -> Array:
    return output(critic, rule.critic, jnp.concatenate([observations, actions], axis=1))[:, 0]


def targets(rule: Rule, networks: Networks, batch: Batch) -> Array:
    """y = n-step return + discount^n x min over the critics of Q'(s_n, actor'(s_n) + smoothing)."""
    later = batch.later_observations
    actions = _action(rule, networks.actor.target, later)
    if networks.adversary is not None:
        actions = executed(actions, _action(rule, networks.adversary.target, later))
    actions = jnp.clip(actions + batch.smoothing, -1, 1)
    worth = reduce(jnp.minimum, [value(rule, critic.target, later, actions) for critic in networks.critics])
    goals: Array = batch.returns + batch.bootstraps * worth
    return goals


def critic_step(rule: Rule, critic: Network, steps: tuple[Array, Array, Array], rate: Array) -> Network:
    """Descend the mean of (Q(s, a) - y)^2."""
    observations, actions, goals = steps

    def loss(weights: Array) -> Array:
        return jnp.mean((value(rule, weights, observations, actions) - goals) ** 2)

    return critic.descend(jax.grad(loss)(critic.weights), rate)


def player_step(rule: Rule, networks: Networks, seen: Array, rate: Array, *, adversary: bool) -> Network:
    """The actor climbs the first critic; the adversary descends it.

    A gradient that points out of the box fades over a margin beyond it, and then turns back (after Hausknecht
    and Stone 2016). Unlike under tanh, an action can then rest on its bound, and leave it again as fast.
    """
    actions = _action(rule, networks.actor.weights, seen)
    player = networks.actor
    if networks.adversary is not None:
        actions = executed(actions, _action(rule, networks.adversary.weights, seen))
        player = networks.adversary if adversary else player
    slope = jax.grad(lambda actions: value(rule, networks.critics[0].weights, seen, actions).sum())(actions)
    wanted = -slope if adversary else slope
    unclipped, backward = jax.vjp(lambda weights: output(weights, rule.actor, seen), player.weights)
    room = jnp.clip((1 + OVERSHOOT - jnp.sign(wanted) * unclipped) / OVERSHOOT, -1, 1)
    (gradient,) = backward(-wanted * room / len(seen))
    return player.descend(gradient, rate)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def burst(rule: Rule, networks: Networks, rows: Array, smoothing: Array, dials: Array) -> Networks:
    """`rows` are a replay's. `dials` holds the two learning rates, then `Scaling.packed`.

    They come packed because each array that enters JAX costs as much as a small network's update.
    """
    actor_rate, critic_rate = dials[:2]
    batch = _standardised(Sample.of(rows, rule.actor[0]), smoothing, dials[2:])

    def fit(critics: tuple[Network, ...], steps: Any) -> tuple[tuple[Network, ...], None]:
        return tuple(critic_step(rule, critic, steps, critic_rate) for critic in critics), None

    def play(networks: Networks, steps: Any) -> tuple[Networks, None]:
        networks = networks._replace(critics=jax.lax.scan(fit, networks.critics, steps)[0])
        actor = player_step(rule, networks, steps[0][-1], actor_rate, adversary=False)
        return networks._replace(actor=actor), None

    # The targets stand still within a burst, so one large product computes them all.
    columns = batch.observations, batch.actions, targets(rule, networks, batch)
    rounds = tuple(column.reshape(ROUNDS, rule.delay, -1, *column.shape[1:]) for column in columns)
    networks, _ = jax.lax.scan(play, networks, rounds)

    share = 1 - (1 - rule.target_rate) ** ROUNDS
    adversary = None
    if networks.adversary is not None:
        adversary = player_step(rule, networks, rounds[0][-1, -1], actor_rate, adversary=True).follow(share)
    critics = tuple(critic.follow(share) for critic in networks.critics)
    return Networks(networks.actor.follow(share), critics, adversary)


def _standardised(steps: Sample, smoothing: Array, scaling: Array) -> Batch:
    (reward_centre, reward_scale), (mean, scale) = scaling[:2], jnp.split(scaling[2:], 2)
    now, later = (
        jnp.clip((seen - mean) / scale, -WIDEST_INPUT, WIDEST_INPUT)
        for seen in (steps.observations, steps.later_observations)
    )
    returns = (steps.returns - reward_centre * steps.weights) / reward_scale
    return Batch(now, steps.actions, returns, steps.bootstraps, later, smoothing)


def _action(rule: Rule, weights: Array, observations: Array) -> Array:
    return jnp.clip(output(weights, rule.actor, observations), -1, 1)
