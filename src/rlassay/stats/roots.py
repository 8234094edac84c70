"""Root finding for the bounds. Importing SciPy's would take longer than most commands do."""

import math
from collections.abc import Callable

_MOST_STEPS = 200


def rising_root(
    function: Callable[[float], tuple[float, float]], low: float, high: float, start: float, tolerance: float
) -> float:
    """Where a rising function, given as (value, slope), comes within `tolerance` of zero.

    Newton's method, which halves the bracket instead whenever a step would leave it. The function is
    never called at an end of the bracket.
    """
    point = start if low < start < high else (low + high) / 2
    for _ in range(_MOST_STEPS):
        value, slope = function(point)
        step = point - value / slope if slope > 0 else math.nan
        if abs(value) <= tolerance:
            return step if low < step < high else point
        low, high = (point, high) if value < 0 else (low, point)
        following = step if low < step < high else (low + high) / 2
        if not low < following < high:
            break
        point = following
    return point
