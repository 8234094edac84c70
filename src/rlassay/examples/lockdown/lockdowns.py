"""Two lockdown policies for the epidemic. Both vaccinate adults and seniors all week.

An observation is the shares of people mildly ill and in hospital, of homes in poverty, and of time gone.
An action is the start and the length, in days, of a lockdown and of three vaccination drives.
"""

from collections.abc import Sequence


def early(observation: Sequence[float]) -> list[float]:
    """Locks down once 3% are ill, for as long as few homes are poor."""
    mild, _, poverty, _ = observation
    return week(lockdown=mild > 0.03 and poverty < 0.02)


def late(observation: Sequence[float]) -> list[float]:
    """Locks down only once 2% are in hospital."""
    _, in_hospital, _, _ = observation
    return week(lockdown=in_hospital > 0.02)


def week(*, lockdown: bool) -> list[float]:
    return [0, 7 * lockdown, 0, 0, 0, 7, 0, 7]
