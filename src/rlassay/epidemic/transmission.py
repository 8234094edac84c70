"""Infection: cases add pressure to the places where they are, and it wears down the susceptible there."""

from typing import Any

import numpy as np
from numpy import uint64

from rlassay.epidemic import draws
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.disease import expose
from rlassay.epidemic.names import ASYMPTOMATIC, COMPARTMENTS, MILD, PRESYMPTOMATIC, SEVERE
from rlassay.epidemic.rules import AT_HOME, AWAY, COMMUTE, EVENING, NIGHT, ON_BUS
from rlassay.epidemic.world import Record, World

# By compartment: whether someone is infectious and follows their plan, or is infectious and stays at home.
_STAGES = np.arange(len(COMPARTMENTS))
_ROAMS = np.isin(_STAGES, [ASYMPTOMATIC, PRESYMPTOMATIC, MILD]).astype(np.float32)
_HOUSEBOUND = np.isin(_STAGES, [SEVERE]).astype(np.float32)


@kernel
def _shops_now(world: World, tick: int) -> Any:
    first = world.town[0].first_shop
    key = draws.key_for(world.town[0].seed, draws.WHICH_SHOP, tick)
    return uint64(first), len(world.public_air) - first, key


@kernel
def _destination(card: Record, part: int, shops: Any) -> Any:
    """Where someone is in this part of the day, if they are out."""
    first, count, key = shops
    return first + draws.one_of(count, key, card.person) if part == EVENING else uint64(card.workplace)


@kernel
def shed_in_public(world: World, tick: int, part: int, locked: int) -> None:
    """Sum the pressure at workplaces, routes and shops, which people of all blocks share."""
    if part == NIGHT:
        return
    air, presence, shops = world.public_air, world.rules[0].presence[part, locked], _shops_now(world, tick)
    for place in range(len(air)):
        air[place].pressure = 0
    for index in range(len(world.blocks)):
        block = world.blocks[index]
        for position in range(uint64(block.cases_start), uint64(block.cases_end)):
            card = world.cards[position]
            plan, infectious = world.plan[card.person], _ROAMS[world.stage[card.person]]
            there = air[_destination(card, part, shops)]
            there.pressure += there.share * (infectious * presence[plan, AWAY])
            if part == COMMUTE:
                bus = air[card.route]
                bus.pressure += bus.share * (infectious * presence[plan, ON_BUS])


@kernel
def shed_at_home(world: World, block: Record, part: int, locked: int) -> None:
    air, presence = world.home_air, world.rules[0].presence[part, locked]
    for home in range(uint64(block.homes_start), uint64(block.homes_end)):
        air[home].pressure = 0
    for position in range(uint64(block.cases_start), uint64(block.cases_end)):
        card = world.cards[position]
        plan, stage, there = world.plan[card.person], world.stage[card.person], air[card.home]
        there.pressure += there.share * (_ROAMS[stage] * presence[plan, AT_HOME] + _HOUSEBOUND[stage])


@kernel
def infect(world: World, block: Record, tick: int, part: int, locked: int) -> None:
    air, presence, shops = world.public_air, world.rules[0].presence[part, locked], _shops_now(world, tick)
    # Backwards, because a new case trades places with the last susceptible card.
    for position in range(block.cases_start - 1, block.start - 1, -1):
        card = world.cards[uint64(position)]
        pressure = world.home_air[card.home].pressure
        if part != NIGHT:
            plan = world.plan[card.person]
            pressure *= presence[plan, AT_HOME]
            pressure += presence[plan, AWAY] * air[_destination(card, part, shops)].pressure
            if part == COMMUTE:
                pressure += presence[plan, ON_BUS] * air[card.route].pressure
        card.resistance -= pressure
        if card.resistance < 0:
            expose(world, block, position, tick)
