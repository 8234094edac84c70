"""Drawing a new world: its people, their homes and places, and the first cases' places in line."""

import numpy as np

from rlassay.epidemic import flags
from rlassay.epidemic.names import AGE_GROUPS, SUSCEPTIBLE
from rlassay.epidemic.parameters import SCENARIOS, Parameters
from rlassay.epidemic.rules import log_mean_and_sd
from rlassay.epidemic.world import AIR, BLOCK, CARD, DAY, HOME, TOWN, Array, World

PEOPLE_PER_BLOCK = 4096


def _how_many(members: int, size: float) -> int:
    return max(1, round(members / size))


def _draw_ages(given: Parameters, random: np.random.Generator) -> Array:
    """Uniform among children and among adults; among seniors the density falls evenly to zero."""
    adult, senior, limit = given.age_limits
    children, adults, _ = random.multinomial(given.people, np.divide(given.age_shares, sum(given.age_shares)))
    ages = random.random(given.people)
    young, middle, old = ages[:children], ages[children : children + adults], ages[children + adults :]
    young *= adult
    middle[:] = adult + (senior - adult) * middle
    old[:] = senior + (limit - senior) * (1 - np.sqrt(1 - old))
    return ages.astype(np.uint8)


def _draw_homes(given: Parameters, random: np.random.Generator) -> tuple[Array, Array]:
    """The size of each home, and everyone's age, home by home. A home's first member is employed."""
    ages = random.permutation(_draw_ages(given, random))
    homes = _how_many(given.people, given.home_size)
    employed = ages >= given.working_age
    ages = np.concatenate([ages[employed], ages[~employed]])
    random.shuffle(ages[homes:])
    sizes = 1 + np.bincount(random.integers(homes, size=given.people - homes), minlength=homes)
    is_first = np.zeros(given.people, bool)
    is_first[np.cumsum(sizes) - sizes] = True
    housed = np.empty_like(ages)
    housed[is_first], housed[~is_first] = ages[:homes], ages[homes:]
    return sizes, housed


def _deal(members: int, size: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Deal people evenly into groups: each person's group, and each group's roster."""
    groups = _how_many(members, size)
    group_of = np.arange(members) % groups
    rosters = np.bincount(group_of, minlength=groups)
    random.shuffle(group_of)
    return group_of, rosters


def _draw_traits(given: Parameters, employed: Array, random: np.random.Generator) -> Array:
    good = SCENARIOS[given.scenario] if given.good_masks is None else given.good_masks
    good, plain = (int(supply * given.people / 1000) for supply in (good, given.plain_masks))
    traits = np.zeros(given.people, np.uint8)
    traits[:good] = flags.GOOD_MASK
    traits[good : good + plain] = flags.PLAIN_MASK
    random.shuffle(traits)
    essential = employed & (random.random(given.people) < given.essential_share)
    defiant = random.random(given.people) < given.defiant_share
    for flag, has_it in {
        flags.EMPLOYED: employed,
        flags.EXEMPT: essential | defiant,
        flags.DEFIANT: defiant,
    }.items():
        traits |= has_it * np.uint8(flag)
    return traits


def _air(rosters: Array, rate: float | Array) -> Array:
    air = np.zeros(len(rosters), AIR)
    air["share"] = rate / np.maximum(rosters, 1)
    return air


def _draw_places(
    given: Parameters, cards: Array, employed: Array, random: np.random.Generator
) -> tuple[Array, int]:
    """Write a workplace and a route on each card. Returns the air of all public places, and the first shop."""
    workers = int(np.count_nonzero(employed))
    office_of, offices = _deal(workers, given.office_size, random)
    school_of, schools = _deal(given.people - workers, given.school_size, random)
    cards["workplace"][np.flatnonzero(employed)] = office_of
    cards["workplace"][np.flatnonzero(~employed)] = school_of + len(offices)
    route_of, routes = _deal(given.people, given.route_size, random)
    first_route = len(offices) + len(schools)
    cards["route"] = route_of + first_route
    shops = _how_many(given.people, given.people_per_shop)
    first_shop = first_route + len(routes)
    rates = np.full(first_shop + shops, given.beta / given.ticks_per_day)
    rates[first_route:first_shop] *= given.bus_contact
    rosters = np.concatenate([offices, schools, routes, np.full(shops, given.people / shops)])
    return _air(rosters, rates), first_shop


def _blocks(first_members: Array, people: int) -> Array:
    home_edges = np.append(
        np.unique(first_members // PEOPLE_PER_BLOCK, return_index=True)[1], len(first_members)
    )
    edges = np.append(first_members[home_edges[:-1]], people)
    blocks = np.zeros(len(edges) - 1, BLOCK)
    blocks["start"] = edges[:-1]
    blocks["cases_start"] = blocks["cases_end"] = blocks["end"] = edges[1:]
    blocks["homes_start"], blocks["homes_end"] = home_edges[:-1], home_edges[1:]
    blocks["counts"][:, SUSCEPTIBLE] = np.diff(edges)
    return blocks


def _draw_queue(given: Parameters, ages: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """One random queue, threaded by a linked list for each age group. The queue's length ends a list."""
    queue = random.permutation(given.people).astype(np.uint32)
    queued_ages = ages[queue]
    group_of = (queued_ages >= given.age_limits[0]).astype(np.uint8) + (queued_ages >= given.age_limits[1])
    following = np.full(given.people + AGE_GROUPS, given.people, np.int32)
    for group in range(AGE_GROUPS):
        places = np.flatnonzero(group_of == group)
        if len(places):
            following[given.people + group] = places[0]
            following[places[:-1]] = places[1:]
    return queue, following


def _draw_resistance(given: Parameters, decade: Array, random: np.random.Generator) -> Array:
    """Sellke's construction: infection comes when the summed hazard passes one exponential draw."""
    susceptibility = np.array(given.susceptibility, np.float32)[decade]
    thresholds = random.standard_exponential(given.people, np.float32)
    never = np.full(given.people, np.inf, np.float32)
    return np.divide(thresholds, susceptibility, out=never, where=susceptibility > 1e-30)


def draw_world(given: Parameters, rules: Array, random: np.random.Generator) -> tuple[World, Array]:
    """A world of susceptible people, and those of them who are to start exposed."""
    people = given.people
    sizes, ages = _draw_homes(given, random)
    employed = ages >= given.working_age
    decade = np.minimum(ages // 10, 9)
    home_of = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)

    homes = np.empty(len(sizes), HOME)
    homes["stock"] = given.poverty_line + random.lognormal(*log_mean_and_sd(given.savings), len(sizes))
    homes["earners"] = np.maximum(np.bincount(home_of, employed), 1)
    homes["first_member"] = np.cumsum(sizes) - sizes

    cards = np.zeros(people, CARD)
    cards["person"] = np.arange(people)
    cards["home"] = home_of
    cards["resistance"] = _draw_resistance(given, decade, random)
    public_air, first_shop = _draw_places(given, cards, employed, random)

    caution = random.random(people, np.float32) * np.float32(given.most_caution)
    caution[ages >= given.age_limits[1]] *= given.senior_fear
    queue, next_in_group = _draw_queue(given, ages, random)

    town = np.zeros(1, TOWN)
    town["seed"] = random.integers(2**64, dtype=np.uint64)
    town["first_shop"] = first_shop
    world = World(
        rules=rules,
        town=town,
        days=np.zeros(given.days, DAY),
        blocks=_blocks(homes["first_member"], people),
        cards=cards,
        homes=homes,
        home_air=_air(sizes, given.home_contact * given.beta / given.ticks_per_day),
        public_air=public_air,
        card_of=np.arange(people, dtype=np.uint32),
        home_of=home_of,
        decade=decade,
        caution=caution,
        traits=_draw_traits(given, employed, random),
        plan=np.zeros(people, np.uint8),
        stage=np.zeros(people, np.uint8),
        shifts=np.zeros(people, np.uint8),
        arrivals=np.zeros(people, np.uint32),
        waiting=np.zeros(people, np.uint32),
        queue=queue,
        next_in_group=next_in_group,
    )
    exposed = max(1, round(given.exposed_share * people)) if given.exposed_share else 0
    return world, random.choice(people, exposed, replace=False, shuffle=False).astype(np.uint32)
