"""The order of events in a day and a tick: vaccinate, move, infect, then progress."""

from concurrent.futures import Executor
from typing import Any

from numpy import int64

from rlassay.epidemic.choices import make_plans
from rlassay.epidemic.compiled import entry_point, kernel
from rlassay.epidemic.disease import admit, block_of, expose, progress
from rlassay.epidemic.economy import clock_in, settle_accounts
from rlassay.epidemic.names import HOSPITALISED, LOCKDOWN, MILD
from rlassay.epidemic.rules import COMMUTE, EVENING, NIGHT, WORK
from rlassay.epidemic.transmission import infect, shed_at_home, shed_in_public
from rlassay.epidemic.vaccination import is_open, vaccinate
from rlassay.epidemic.world import Array, World


@kernel
def _part_of_day(world: World, tick: int) -> int:
    rules = world.rules[0]
    hour = tick % rules.ticks_per_day
    if hour < rules.work_starts:
        return NIGHT
    return COMMUTE if hour == rules.work_starts else WORK if hour < rules.work_ends else EVENING


@kernel
def _locked(world: World, tick: int) -> Any:
    return int64(is_open(world, int64(LOCKDOWN), tick))


@kernel
def _take_census(world: World) -> None:
    counts = world.town[0].counts
    for stage in range(len(counts)):
        counts[stage] = 0
        for index in range(len(world.blocks)):
            counts[stage] += world.blocks[index].counts[stage]


@kernel
def _close_day(world: World, day: int) -> None:
    _take_census(world)
    rules, counts, today = world.rules[0], world.town[0].counts, world.days[day]
    for stage in range(len(counts)):
        today.counts[stage] = counts[stage]
    poor_homes = 0
    for index in range(len(world.blocks)):
        poor_homes += world.blocks[index].poor_homes
    today.poverty = poor_homes / len(world.homes)
    today.reward = (
        rules.reward_weights[0] * (1 - counts[MILD] / len(world.cards))
        + rules.reward_weights[1] * (1 - counts[HOSPITALISED] / rules.beds)
        + rules.reward_weights[2] * (1 - today.poverty)
    )


@kernel
def _plan_day(world: World, day: int, first_block: int, end_block: int) -> None:
    for index in range(first_block, end_block):
        make_plans(world, world.blocks[index], day)


@kernel
def _open_tick(world: World, tick: int) -> None:
    open_ticks = world.days[tick // world.rules[0].ticks_per_day].open_ticks
    for window in range(len(open_ticks)):
        open_ticks[window] += is_open(world, window, tick)
    vaccinate(world, tick)
    shed_in_public(world, tick, _part_of_day(world, tick), _locked(world, tick))


@kernel
def _live_tick(world: World, tick: int, first_block: int, end_block: int) -> None:
    part, locked = _part_of_day(world, tick), _locked(world, tick)
    for index in range(first_block, end_block):
        block = world.blocks[index]
        if part == COMMUTE or part == WORK:  # noqa: SIM109
            clock_in(world, block, locked)
        shed_at_home(world, block, part, locked)
        infect(world, block, tick, part, locked)
        progress(world, block, tick)
        if (tick + 1) % world.rules[0].ticks_per_day == 0:
            settle_accounts(world, block)


@kernel
def _close_tick(world: World, tick: int) -> None:
    admit(world, tick)
    ticks_per_day = world.rules[0].ticks_per_day
    if (tick + 1) % ticks_per_day == 0:
        _close_day(world, tick // ticks_per_day)


@entry_point
def start(world: World, exposed: Array) -> None:
    for person in exposed:
        expose(world, block_of(world, person), int64(world.card_of[person]), int64(-1))
    _take_census(world)


@entry_point
def run_days(world: World, first_day: int, end_day: int) -> None:
    ticks_per_day, first_block, blocks = world.rules[0].ticks_per_day, int64(0), len(world.blocks)
    for day in range(first_day, end_day):
        _plan_day(world, day, first_block, blocks)
        for tick in range(day * ticks_per_day, (day + 1) * ticks_per_day):
            _open_tick(world, tick)
            _live_tick(world, tick, first_block, blocks)
            _close_tick(world, tick)
