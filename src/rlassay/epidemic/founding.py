"""A new world: how many homes and places it has, and the memory for them."""

import numpy as np

from rlassay.epidemic.names import AGE_GROUPS
from rlassay.epidemic.parameters import Parameters
from rlassay.epidemic.population import populate
from rlassay.epidemic.world import BLOCK, BLOCK_ROWS, DAY, QUEUE, TOWN, Array, World


def _how_many(members: int, size: float) -> int:
    return max(1, round(members / size))


def _town(given: Parameters, rules: Array, random: np.random.Generator) -> Array:
    people, town = given.people, np.zeros(1, TOWN)
    employed = people - random.binomial(people, rules["younger_than"][0, given.working_age])
    town["seed"] = random.integers(2**63)
    town["people"], town["employed"], town["homes"] = people, employed, _how_many(people, given.home_size)
    town["first_school"] = places = _how_many(employed, given.office_size)
    town["first_route"] = places = places + _how_many(people - employed, given.school_size)
    town["first_shop"] = places + _how_many(people, given.route_size)
    town["shops"] = _how_many(people, given.people_per_shop)
    return town


def found_world(given: Parameters, rules: Array, random: np.random.Generator) -> World:
    people, town = given.people, _town(given, rules, random)
    homes, places = town["homes"][0], town["first_shop"][0] + town["shops"][0]
    home_sizes = 1 + np.bincount(random.integers(homes, size=people - homes), minlength=homes)
    # Homes are never split, so a block may be short by almost a home. A spare block stays empty.
    blocks = 1 if people <= BLOCK_ROWS else people // (BLOCK_ROWS - home_sizes.max()) + 1
    world = World(
        rules=rules,
        town=town,
        blocks=np.zeros(blocks, BLOCK),
        rate=np.zeros(places, np.float32),
        pressure=np.zeros(places, np.float32),
        queue=np.zeros(people + AGE_GROUPS, QUEUE),
        waiting=np.zeros(people, np.uint32),
        days=np.zeros(given.days, DAY),
    )
    populate(world, home_sizes, np.empty(people, np.uint32))
    return world
