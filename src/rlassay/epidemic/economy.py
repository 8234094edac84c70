"""Wages, spending and poverty."""

from numpy import uint8, uint64

from rlassay.epidemic import flags
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import MILD, RECOVERED
from rlassay.epidemic.world import Record, World


@kernel
def clock_in(world: World, block: Record, locked: int) -> None:
    """Count this tick for the employed who are at the office."""
    goes = uint8(flags.WORKS_IN_LOCKDOWN if locked else flags.WORKS)
    for person in range(uint64(block.start), uint64(block.end)):
        stage = world.stage[person]
        able = (stage <= MILD) | (stage == RECOVERED)
        employed = world.traits[person] & flags.EMPLOYED != 0
        world.shifts[person] += able & employed & (world.plan[person] & goes != 0)


@kernel
def _pay_wages(world: World, block: Record) -> None:
    wage_per_tick = world.rules[0].wage_per_tick
    for person in range(uint64(block.start), uint64(block.end)):
        home = world.homes[world.home_of[person]]
        by_bus = uint64(world.plan[person] & flags.TAKES_BUS != 0)
        home.stock += world.shifts[person] * wage_per_tick[by_bus] / home.earners
        world.shifts[person] = 0


@kernel
def settle_accounts(world: World, block: Record) -> None:
    """End the day: pay, spend, and mark the members of homes that crossed the poverty line."""
    _pay_wages(world, block)
    spending, line = world.rules[0].daily_spending, world.rules[0].poverty_line
    for index in range(uint64(block.homes_start), uint64(block.homes_end)):
        home = world.homes[index]
        home.stock = home.stock - spending if home.stock > spending else 0.0
        poor = home.stock < line
        if poor != (world.traits[home.first_member] & flags.POOR != 0):
            block.poor_homes += 1 if poor else -1
            person = int(home.first_member)
            while person < block.end and world.home_of[person] == index:
                world.traits[person] ^= flags.POOR
                person += 1
