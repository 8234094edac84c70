import numpy as np

from rlassay.epidemic import clock
from rlassay.epidemic.env import EpidemicEnv
from rlassay.epidemic.policies import do_nothing
from rlassay.rollout.episode import run_episode

VACCINATE = [0, 0, 0, 7, 0, 7, 0, 7]
BY_PERSON = ("workplace", "route", "resistance", "due", "caution", "decade", "traits", "plan", "stage")


def started(seed=0, **parameters):
    env = EpidemicEnv(**parameters)
    env.reset(seed=seed)
    return env


def played(act=do_nothing, seed=0, **parameters):
    """An environment at the end of an episode, and the episode. `act` may be one action for every step."""
    env = EpidemicEnv(**parameters)
    return env, run_episode(env, act if callable(act) else lambda _: act, seed=seed)


def people_of(world):
    """A copy of everyone's columns, in the order of their numbers, with homes numbered across blocks."""
    parts, homes = [], 0
    for block in world.blocks:
        rows = block["row_of"][: block["rows"]]
        part = {name: block[name][rows] for name in BY_PERSON}
        part["number"] = block["first_person"] + block["member"][rows]
        part["home"] = homes + block["home"][rows].astype(int)
        homes += int(block["homes"])
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def homes_of(world, name):
    return np.concatenate([block[name][: block["homes"]] for block in world.blocks])


def open_windows(world, ticks):
    """Set the start and duration of the four windows, in ticks from the episode's start."""
    world.town["windows"][0] = np.reshape(ticks, (4, 2))


def run_phase(world, tick, phase):
    moment = tick * clock.PHASES + phase
    clock.run_phases(world, moment, moment + 1, 0, len(world.blocks))
