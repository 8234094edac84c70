"""How numbers are written for a reader."""

import math


def number(value: float | None, digits: int = 4) -> str:
    """A value to `digits` significant digits, in full when it is large, and a dash when there is none."""
    if value is None or math.isnan(value):
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0.0 into 0.0
