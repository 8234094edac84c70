"""The course of an infection, and the wait for a bed."""

import math
from typing import Any

from numpy import int64

from rlassay.epidemic import draws
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import (
    ASYMPTOMATIC,
    DEAD,
    EXPOSED,
    HOSPITALISED,
    MILD,
    PRESYMPTOMATIC,
    RECOVERED,
    SEVERE,
)
from rlassay.epidemic.world import Record, World

_LONGEST_STAY = 1e9  # ticks: past the end of any episode, and within a card's 32 bits


@kernel
def _swap_cards(world: World, here: int, there: int) -> None:
    one, other = world.cards[here], world.cards[there]
    one.person, other.person = other.person, one.person
    one.home, other.home = other.home, one.home
    one.workplace, other.workplace = other.workplace, one.workplace
    one.route, other.route = other.route, one.route
    one.resistance, other.resistance = other.resistance, one.resistance
    one.due, other.due = other.due, one.due
    world.card_of[one.person], world.card_of[other.person] = here, there


@kernel
def _enter(world: World, block: Record, card: Record, stage: Any, tick: int) -> None:
    """Move someone to a compartment, for a stay that starts with the next tick."""
    block.counts[world.stage[card.person]] -= 1
    block.counts[stage] += 1
    world.stage[card.person] = stage
    if stage < RECOVERED:
        seed, stays = world.town[0].seed, world.rules[0].stays
        radius, angle = (
            draws.key_for(seed, draws.STAY_RADIUS, stage),
            draws.key_for(seed, draws.STAY_ANGLE, stage),
        )
        ticks = math.exp(stays[stage, 0] + stays[stage, 1] * draws.normal(radius, angle, card.person))
        card.due = tick + int(1 if ticks < 1 else _LONGEST_STAY if ticks > _LONGEST_STAY else ticks + 0.5)


@kernel
def _next_stage(world: World, person: Any) -> int:
    """One draw, held against three chances per infection, settles how far a person's illness goes."""
    rules, stage, decade = world.rules[0], world.stage[person], world.decade[person]
    course = draws.uniform(draws.key_for(world.town[0].seed, draws.COURSE, int64(0)), person)
    if stage == EXPOSED:
        return PRESYMPTOMATIC if course < rules.p_symptoms[decade] else ASYMPTOMATIC
    if stage == PRESYMPTOMATIC:
        return SEVERE if course < rules.p_severe[decade] else MILD
    if stage == SEVERE:
        return HOSPITALISED
    return DEAD if course < rules.p_death[decade] else RECOVERED


@kernel
def expose(world: World, block: Record, position: int, tick: int) -> None:
    """Infect the holder of a card, which trades places with the block's last susceptible one."""
    block.cases_start -= 1
    _swap_cards(world, position, block.cases_start)
    _enter(world, block, world.cards[block.cases_start], int64(EXPOSED), tick)


@kernel
def progress(world: World, block: Record, tick: int) -> None:
    """Move on the cases whose stay ends with this tick. Severe ones ask for a bed."""
    for position in range(block.cases_end - 1, block.cases_start - 1, -1):
        card = world.cards[position]
        if card.due != tick:
            continue
        stage = _next_stage(world, card.person)
        if stage == HOSPITALISED:
            world.arrivals[block.start + block.arrivals] = card.person
            block.arrivals += 1
            continue
        _enter(world, block, card, stage, tick)
        if stage >= RECOVERED:
            block.cases_end -= 1
            _swap_cards(world, position, block.cases_end)


@kernel
def block_of(world: World, person: Any) -> Record:
    low, high = 0, len(world.blocks) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if world.blocks[middle].end <= person else (low, middle)
    return world.blocks[low]


@kernel
def admit(world: World, tick: int) -> None:
    """Give the free beds to those who have waited longest."""
    town, free = world.town[0], world.rules[0].beds
    for index in range(len(world.blocks)):
        block = world.blocks[index]
        free -= block.counts[HOSPITALISED]
        for arrival in range(block.arrivals):
            world.waiting[town.waiting_end] = world.arrivals[block.start + arrival]
            town.waiting_end += 1
        block.arrivals = 0
    while free > 0 and town.waiting_start < town.waiting_end:
        person = world.waiting[town.waiting_start]
        _enter(world, block_of(world, person), world.cards[world.card_of[person]], int64(HOSPITALISED), tick)
        town.waiting_start += 1
        free -= 1
