"""The case that a system is working on, and where it records its episode."""

import math
from array import array
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rlassay.inputs.errors import InputError
from rlassay.records.episodes import RLEpisode


class Recorded(NamedTuple):
    """What evaluators need of an episode, beside its whole `record`. An unreported `cost` is None."""

    rewards: bytes
    cost: float | None
    success: bool | None
    record: bytes


@dataclass
class CurrentCase:
    """One call of a system.

    Attributes:
        id: The case's id in the dataset.
        input: The case's input. Its `expected` is never shown to the system.
        replicate: Which of the task's episodes this is, counting from 0.
        seed: A seed below 2**32 for this task and replicate, the same for every system.
        config: The suite's `system.config`.
    """

    id: str
    input: Any
    replicate: int
    seed: int
    config: Mapping[str, Any]
    recorded: Recorded | None = field(default=None, init=False, repr=False)

    def rl_episode(self, episode: RLEpisode | Mapping[str, Any]) -> None:
        """Record this call's episode: `steps`, and optionally `success`, `truncated`, `horizon`."""
        if self.recorded is not None:
            raise InputError(
                "The system recorded two episodes in one call",
                remedy="Record one, and raise `replicates` to run more",
            )
        checked = RLEpisode.of(episode)
        rewards = array("d", [step.reward for step in checked.steps]).tobytes()
        cost = math.fsum(step.cost for step in checked.steps)
        self.recorded = Recorded(rewards, cost, checked.success, checked.to_bytes())


# A process runs one case at a time. Unlike a context variable, this reaches the system's own threads.
_running: list[CurrentCase] = []


def current_case() -> CurrentCase:
    """The case being run, for a system to read its `replicate` and `seed` and to record its episode."""
    if not _running:
        raise RuntimeError("current_case() works only inside a system that rlassay is running")
    return _running[-1]


@contextmanager
def running(case: CurrentCase) -> Iterator[None]:
    _running.append(case)
    try:
        yield
    finally:
        _running.pop()
