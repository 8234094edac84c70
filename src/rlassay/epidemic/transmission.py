"""Infection: cases add pressure to the places where they are, and it wears down the susceptible there."""

from typing import Any

import numpy as np
from numpy import int64, uint64

from rlassay.epidemic import draws
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.disease import enter, note_change
from rlassay.epidemic.names import ASYMPTOMATIC, COMPARTMENTS, EXPOSED, MILD, PRESYMPTOMATIC, SEVERE
from rlassay.epidemic.rules import AT_HOME, AWAY, COMMUTE, EVENING, NIGHT, ON_BUS
from rlassay.epidemic.world import Array, Record, Row

# By compartment: whether someone is infectious and follows their plan, or is infectious and stays at home.
_STAGES = np.arange(len(COMPARTMENTS))
_ROAMS = np.isin(_STAGES, [ASYMPTOMATIC, PRESYMPTOMATIC, MILD]).astype(np.float32)
_HOUSEBOUND = np.isin(_STAGES, [SEVERE]).astype(np.float32)


@kernel
def _shops_now(town: Record, tick: int) -> Any:
    return town.first_shop, town.shops, draws.key_for(town.seed, draws.WHICH_SHOP, tick)


@kernel
def _destination(block: Record, row: Row, part: int, shops: Any) -> Any:
    """Where someone is in this part of the day, if they are out."""
    if part != EVENING:
        return uint64(block.workplace[row])
    first, count, key = shops
    return uint64(first + draws.one_of(count, key, block.first_person + block.member[row]))


@kernel
def shed_in_public(
    blocks: Array, town: Record, rate: Array, pressure: Array, presence: Array, part: int, tick: int
) -> None:
    """Sum the pressure at workplaces, routes and shops, which people of all blocks share."""
    shops = _shops_now(town, tick)
    for place in range(len(pressure)):
        pressure[place] = 0
    for block in blocks:
        for row in range(block.cases_start, block.cases_end):
            plan, infectious = block.plan[row], _ROAMS[block.stage[row]]
            pressure[_destination(block, row, part, shops)] += infectious * presence[plan, AWAY]
            if part == COMMUTE:
                pressure[block.route[row]] += infectious * presence[plan, ON_BUS]
    for place in range(len(pressure)):
        pressure[place] *= rate[place]


@kernel
def shed_at_home(block: Record, at_home: Array, presence: Array) -> None:
    for home in range(block.homes):
        at_home[home] = 0
    for row in range(block.cases_start, block.cases_end):
        plan, stage = block.plan[row], block.stage[row]
        at_home[block.home[row]] += _ROAMS[stage] * presence[plan, AT_HOME] + _HOUSEBOUND[stage]
    for home in range(block.homes):
        at_home[home] *= block.home_rate[home]


@kernel
def infect(
    block: Record,
    rules: Record,
    town: Record,
    at_home: Array,
    pressure: Array,
    presence: Array,
    part: int,
    tick: int,
) -> None:
    shops, found = _shops_now(town, tick), 0
    for row in range(block.cases_start):
        felt = at_home[block.home[row]]
        if part != NIGHT:
            plan = block.plan[row]
            felt *= presence[plan, AT_HOME]
            felt += presence[plan, AWAY] * pressure[_destination(block, row, part, shops)]
            if part == COMMUTE:
                felt += presence[plan, ON_BUS] * pressure[block.route[row]]
        block.resistance[row] -= felt
        if block.resistance[row] < 0:
            found = note_change(block, found, row)
    for index in range(found - 1, -1, -1):  # last first, so that no swap moves a row that is still to come
        enter(block, rules, town, int64(block.changing[index]), EXPOSED, tick)
