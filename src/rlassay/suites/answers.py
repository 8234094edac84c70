"""Questions to a policy that is evaluated from a log, and its answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Answer(NamedTuple):
    """What the system returned, as plain data, or else why it returned nothing."""

    value: Any = None
    failure: str | None = None


# Calls the system once for each pair of a case's id and an input, and gives the answers in the same order.
Ask = Callable[[Sequence[tuple[str, Any]]], list[Answer]]
