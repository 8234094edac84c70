"""Wages, spending and poverty."""

from numpy import float32, uint8

from rlassay.epidemic import flags
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import MILD, RECOVERED
from rlassay.epidemic.world import Record


@kernel
def clock_in(block: Record, locked: bool) -> None:
    """Count this tick for the employed who are at the office."""
    goes = uint8(flags.WORKS_IN_LOCKDOWN if locked else flags.WORKS)
    for row in range(block.rows):
        able = (block.stage[row] <= MILD) | (block.stage[row] == RECOVERED)
        employed = block.traits[row] & flags.EMPLOYED != 0
        block.shifts[row] += able & employed & (block.plan[row] & goes != 0)


@kernel
def _mark_poverty(block: Record, line: float) -> None:
    """Tell the members of each home that has crossed the poverty line, in either direction."""
    for home in range(block.homes):
        if (block.stock[home] < line) != block.is_poor[home]:
            block.is_poor[home] ^= 1
            block.poor_homes += 1 if block.is_poor[home] else -1
            end = block.first_member[home + 1] if home + 1 < block.homes else block.rows
            for member in range(block.first_member[home], end):
                block.traits[block.row_of[member]] ^= flags.POOR


@kernel
def settle_accounts(block: Record, rules: Record) -> None:
    """End the day: wages come in, and the day's spending goes out."""
    for row in range(block.rows):
        wage = rules.wage_per_tick[uint8(block.plan[row] & flags.TAKES_BUS != 0)]
        block.earned[block.home[row]] += float32(block.shifts[row]) * wage
    for row in range(block.rows):
        block.shifts[row] = 0
    spending, line, crossings = rules.daily_spending, rules.poverty_line, 0
    for home in range(block.homes):
        income = block.earned[home] / block.earners[home] if block.earners[home] else float32(0)
        stock = block.stock[home] + (income - spending)
        block.stock[home] = stock = stock if stock > 0 else float32(0)
        block.earned[home] = 0
        crossings += (stock < line) != block.is_poor[home]
    if crossings:
        _mark_poverty(block, line)
