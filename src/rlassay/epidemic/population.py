"""Drawing a world's people: their ages, traits, homes and places, and their order in the vaccine queue."""

import math
from typing import Any

from rlassay.epidemic import draws, flags
from rlassay.epidemic.compiled import entry_point, kernel
from rlassay.epidemic.disease import enter, row_in
from rlassay.epidemic.names import AGE_GROUPS, EXPOSED, SUSCEPTIBLE
from rlassay.epidemic.world import BLOCK_ROWS, Array, Record, World

# What is drawn once for each person or home. These take the place of the time in a key.
_JOB, _AGE, _MASK, _ESSENTIAL, _DEFIANT, _CAUTION, _RESISTANCE, _SAVINGS_RADIUS, _SAVINGS_ANGLE = range(9)
_OFFICE, _SCHOOL, _ROUTE, _QUEUE, _FIRST_CASES = range(9, 14)


@kernel
def _key(town: Record, what: int) -> draws.Key:
    return draws.key_for(town.seed, draws.BIRTH, what)


@kernel
def _pack(blocks: Array, rules: Record, town: Record, sizes: Array) -> None:
    """Fill one block after another with whole homes."""
    index, radius, angle = 0, _key(town, _SAVINGS_RADIUS), _key(town, _SAVINGS_ANGLE)
    for number in range(len(sizes)):
        index += blocks[index].rows + sizes[number] > BLOCK_ROWS
        block = blocks[index]
        home, end = block.homes, block.rows + sizes[number]
        savings = math.exp(rules.savings[0] + rules.savings[1] * draws.normal(radius, angle, number))
        block.stock[home] = rules.poverty_line + savings
        block.home_rate[home] = rules.home_rate / sizes[number]
        block.first_member[home] = block.rows
        for row in range(block.rows, end):
            block.home[row], block.member[row], block.row_of[row] = home, row, row
        block.first_person, block.homes = index * BLOCK_ROWS, home + 1
        block.rows = block.cases_start = block.cases_end = block.counts[SUSCEPTIBLE] = end


@kernel
def _age(rules: Record, employed: Any, draw: Any) -> int:
    """Invert the distribution of ages, within the employed or within the students."""
    students = rules.younger_than[rules.working_age]
    share = employed * students + draw * (1 - students if employed else students)
    age = 0
    for step in (64, 32, 16, 8, 4, 2, 1):
        age += step * (rules.younger_than[age + step] <= share)
    return age


@kernel
def _describe(block: Record, rules: Record, town: Record, row: int, employed: Any) -> Any:
    """Draw what is independent from person to person. Returns their age group."""
    person = block.first_person + row
    age = _age(rules, employed, draws.uniform(_key(town, _AGE), person))
    senior = age >= rules.age_limits[1]
    block.decade[row] = age // 10 if age < 100 else 9
    caution = rules.most_caution * draws.uniform(_key(town, _CAUTION), person)
    block.caution[row] = caution * rules.senior_fear if senior else caution
    # Sellke's construction: infection comes when the summed hazard passes one exponential draw.
    threshold = -math.log(draws.uniform(_key(town, _RESISTANCE), person))
    block.resistance[row] = threshold / rules.susceptibility[block.decade[row]]
    essential = employed & (draws.uniform(_key(town, _ESSENTIAL), person) < rules.essential_share)
    defiant = draws.uniform(_key(town, _DEFIANT), person) < rules.defiant_share
    block.traits[row] = (
        employed * flags.EMPLOYED
        | (essential | defiant) * flags.WORKS_IN_LOCKDOWN
        | defiant * flags.SHOPS_IN_LOCKDOWN
    )
    block.earners[block.home[row]] += employed
    return (age >= rules.age_limits[0]) + senior


@kernel
def _draw_people(blocks: Array, rules: Record, town: Record, listing: Array) -> None:
    """Describe everyone, and list their numbers with their age groups.

    Jobs and masks come in exact numbers, so each person gets one with chance (those left) / (people left).
    """
    heads = town.employed if town.employed < town.homes else town.homes
    jobs, others = town.employed - heads, town.people - town.homes
    good, plain, seen = rules.good_masks, rules.plain_masks, 0
    for block in blocks:
        for row in range(block.rows):
            person = block.first_person + row
            is_head = row == block.first_member[block.home[row]]
            hired = (not is_head) & (draws.one_of(others, _key(town, _JOB), person) < jobs)
            group = _describe(block, rules, town, row, hired | (is_head & (heads > 0)))
            heads, others, jobs = heads - is_head, others - (not is_head), jobs - hired
            pick = draws.one_of(town.people - seen, _key(town, _MASK), person)
            gets_good, gets_plain = pick < good, (good <= pick) & (pick < good + plain)
            block.traits[row] |= gets_good * flags.GOOD_MASK | gets_plain * flags.PLAIN_MASK
            good, plain = good - gets_good, plain - gets_plain
            listing[seen] = person * 4 + group
            seen += 1


@kernel
def _shuffle(values: Array, key: draws.Key) -> None:
    for index in range(1, len(values)):
        other = draws.one_of(index + 1, key, index)
        values[index], values[other] = values[other], values[index]


@kernel
def _deal(deck: Array, rate: Array, first: int, end: int, contact: float, key: draws.Key) -> None:
    """Fill a deck evenly with the places from `first` to `end`, and shuffle it. Sets those places' rates."""
    dealt = 0
    for place in range(first, end):
        roster = (len(deck) + place - first) // (end - first)
        rate[place] = contact / roster if roster else 0
        for index in range(dealt, dealt + roster):
            deck[index] = place
        dealt += roster
    _shuffle(deck, key)


@kernel
def _assign_places(blocks: Array, rules: Record, town: Record, rate: Array, deck: Array) -> None:
    _deal(deck[: town.employed], rate, 0, town.first_school, rules.rate, _key(town, _OFFICE))
    _deal(deck[town.employed :], rate, town.first_school, town.first_route, rules.rate, _key(town, _SCHOOL))
    worker, student = 0, town.employed
    for block in blocks:
        for row in range(block.rows):
            employed = block.traits[row] & flags.EMPLOYED != 0
            block.workplace[row] = deck[worker if employed else student]
            worker, student = worker + employed, student + (not employed)
    _deal(deck, rate, town.first_route, town.first_shop, rules.bus_rate, _key(town, _ROUTE))
    rider = 0
    for block in blocks:
        for row in range(block.rows):
            block.route[row] = deck[rider + row]
        rider += block.rows
    for shop in range(town.first_shop, len(rate)):
        rate[shop] = rules.rate * town.shops / town.people


@kernel
def _line_up(queue: Array, town: Record, listing: Array) -> None:
    _shuffle(listing, _key(town, _QUEUE))
    for group in range(AGE_GROUPS):
        queue[town.people + group].next = town.people
    for place in range(town.people - 1, -1, -1):
        head = queue[town.people + listing[place] % 4]
        queue[place].person, queue[place].next, head.next = listing[place] // 4, head.next, place


@kernel
def _expose_first_cases(blocks: Array, rules: Record, town: Record) -> None:
    cases, people, key = rules.first_cases, town.people, _key(town, _FIRST_CASES)
    town.counts[SUSCEPTIBLE], town.counts[EXPOSED] = people - cases, cases
    for block in blocks:
        for person in range(block.first_person, block.first_person + block.rows):
            if draws.one_of(people, key, person) < cases:
                enter(block, rules, town, row_in(block, person), EXPOSED, -1)
                cases -= 1
            people -= 1


@entry_point
def populate(world: World, home_sizes: Array, scratch: Array) -> None:
    """Fill an empty world. `scratch` has room for a number for each person."""
    blocks, rules, town = world.blocks, world.rules[0], world.town[0]
    _pack(blocks, rules, town, home_sizes)
    _draw_people(blocks, rules, town, scratch)
    _line_up(world.queue, town, scratch)
    _assign_places(blocks, rules, town, world.rate, scratch)
    _expose_first_cases(blocks, rules, town)
