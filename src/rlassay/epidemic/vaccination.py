"""Doses going down the queue."""

import math
from typing import Any

from rlassay.epidemic import flags
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import DEAD, FIRST_DRIVE, MILD, RECOVERED, SUSCEPTIBLE
from rlassay.epidemic.world import World


@kernel
def is_open(world: World, window: int, tick: int) -> Any:
    windows = world.town[0].windows
    return windows[window, 0] <= tick < windows[window, 1]


@kernel
def _supply(doses_per_tick: float, tick: int) -> int:
    """The whole doses that arrive in a tick, with fractions carried over."""
    rounding = 1e-7
    return int((tick + 1) * doses_per_tick + rounding) - int(tick * doses_per_tick + rounding)


@kernel
def _protect(world: World, person: Any, efficacy: float) -> None:
    """Cutting every later hazard by a share is the same as raising the resistance that is left."""
    if world.stage[person] == SUSCEPTIBLE:
        card = world.cards[world.card_of[person]]
        card.resistance = card.resistance / (1 - efficacy) if efficacy < 1 else math.inf


@kernel
def vaccinate(world: World, tick: int) -> None:
    """Walk the lists of the open drives together, in queue order, and unlink those who are served."""
    rules, following, end = world.rules[0], world.next_in_group, len(world.queue)
    given = world.days[tick // rules.ticks_per_day].doses
    passed = world.town[0].passed
    for group in range(len(passed)):
        passed[group] = end + group if is_open(world, FIRST_DRIVE + group, tick) else -1
    for vaccine in range(len(given)):
        doses = _supply(rules.doses_per_tick[vaccine], tick)
        while doses > 0:
            place, group = end, 0
            for other in range(len(passed)):
                if passed[other] >= 0 and following[passed[other]] < place:
                    place, group = following[passed[other]], other
            if place == end:
                return
            person = world.queue[place]
            stage = world.stage[person]
            served = (stage < MILD or stage == RECOVERED) and world.plan[person] & flags.ACCEPTS_VACCINE != 0
            if served:
                _protect(world, person, rules.vaccine_efficacy[vaccine])
                given[vaccine] += 1
                doses -= 1
            if served or stage == DEAD:
                following[passed[group]] = following[place]
            else:
                passed[group] = place
