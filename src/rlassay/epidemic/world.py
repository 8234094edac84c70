"""The state of one epidemic, laid out for speed.

People are numbered home by home, and whole homes are cut into blocks that fit a processor's cache. A block's
turn writes nothing outside the block, so threads can take blocks in any order and get the same result.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlassay.epidemic.names import AGE_GROUPS, COMPARTMENTS, WINDOWS

Array = NDArray[Any]
Record = Any  # one element of an array with named fields

# What a tick needs to know of someone. A block keeps its cards in three runs: the susceptible, the current
# cases, then those who are done. So a tick reads memory in order, and only for people who still matter.
CARD = np.dtype(
    [
        ("person", np.uint32),
        ("home", np.uint32),
        ("workplace", np.uint32),
        ("route", np.uint32),
        ("resistance", np.float32),  # the pressure that is still needed to infect them
        ("due", np.int32),  # the tick at whose end their stay is over
    ]
)

BLOCK = np.dtype(
    [
        ("start", np.int64),
        ("cases_start", np.int64),
        ("cases_end", np.int64),
        ("end", np.int64),
        ("homes_start", np.int64),
        ("homes_end", np.int64),
        ("poor_homes", np.int64),
        ("arrivals", np.int64),  # how many came to need a bed in this tick
        ("counts", np.int64, len(COMPARTMENTS)),
    ]
)

HOME = np.dtype([("stock", np.float64), ("earners", np.float32), ("first_member", np.uint32)])

# At a home, workplace, route or shop: what one unmasked infectious person adds, and the sum in this tick.
AIR = np.dtype([("share", np.float32), ("pressure", np.float32)])

TOWN = np.dtype(
    [
        ("seed", np.uint64),
        ("first_shop", np.int64),
        ("waiting_start", np.int64),
        ("waiting_end", np.int64),
        ("windows", np.int64, (len(WINDOWS), 2)),  # the first tick of each, and the tick after its last
        ("passed", np.int64, AGE_GROUPS),  # the last place in the queue that each drive passed in this tick
        ("counts", np.int64, len(COMPARTMENTS)),
    ]
)

DAY = np.dtype(
    [
        ("counts", np.int64, len(COMPARTMENTS)),
        ("poverty", np.float64),
        ("reward", np.float64),
        ("open_ticks", np.int64, len(WINDOWS)),
        ("doses", np.int64, 2),
    ]
)


class World(NamedTuple):
    rules: Array  # one record, from rules.py
    town: Array  # one TOWN
    days: Array  # a DAY for each day's end
    blocks: Array
    cards: Array
    homes: Array
    home_air: Array
    public_air: Array  # workplaces, then routes, then shops
    # By person:
    card_of: Array
    home_of: Array
    decade: Array
    caution: Array
    traits: Array
    plan: Array
    stage: Array
    shifts: Array  # ticks spent at work or school today
    # Queues of people:
    arrivals: Array  # for a bed, in this tick, from each block's start
    waiting: Array  # for a bed
    queue: Array  # for a vaccine
    next_in_group: (
        Array  # by place in `queue`, the next unserved place of that age group; then each group's first
    )
