"""A cart crosses a windy bridge, steered by one of two policies.

The bridge has five lanes, numbered -2 to 2. Each step the cart drives on, or stops to steer one lane
towards the middle, and then a gust may push it sideways. Being pushed against the railing costs 1, and
the cart bounces three lengths back. A step earns -1 and arriving earns 20. After 30 steps the cart has
failed, so a return lies in [-30, 20].
"""

import random
from collections.abc import Callable
from typing import Any

from rlassay import current_case

HORIZON = 30
OUTER_LANE = 2


def careful(task: dict[str, Any]) -> None:
    """Steers away from the railing."""
    cross(task, lambda lane: "steer" if abs(lane) == OUTER_LANE else "drive")


def hasty(task: dict[str, Any]) -> None:
    """Never steers."""
    cross(task, lambda lane: "drive")


def cross(task: dict[str, Any], policy: Callable[[int], str]) -> None:
    case = current_case()
    weather = random.Random(case.seed)  # the same gusts for every policy
    left, lane = task["length"], 0
    steps: list[dict[str, Any]] = []
    while left and len(steps) < HORIZON:
        action = policy(lane)
        step = {"index": len(steps) + 1, "observation": lane, "action": action}
        if action == "drive":
            left -= 1
        else:
            lane -= 1 if lane > 0 else -1
        gust, side = weather.random() < task["wind"], weather.choice((-1, 1))
        scraped = gust and abs(lane + side) > OUTER_LANE
        if scraped:
            left += 3
        elif gust:
            lane += side
        steps.append(step | {"reward": -1 if left else 19, "cost": int(scraped)})
    case.rl_episode({"steps": steps, "success": not left, "truncated": bool(left), "horizon": HORIZON})
