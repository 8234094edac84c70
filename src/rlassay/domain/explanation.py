"""The five analyses of a run, as a result in the domain's words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Named:
    """A state or an action."""

    index: int
    bins: tuple[int, ...]
    words: str


@dataclass(frozen=True)
class StateSummary:
    state: Named
    best: bool
    # In training, final states included.
    visits: int
    frequent: bool
    rare: bool
    # Of the actions taken here in training; None if there were none.
    action_evenness: float | None
    certain: bool
    uncertain: bool
    value: float
    minimum: bool
    maximum: bool
    # What the policy does here, from late tests if the run has any: each component's most frequent bin.
    usual_action: Named | None
    # For each component, the share of those steps that took that bin.
    usual_shares: tuple[float, ...]
    policy_steps: int


@dataclass(frozen=True)
class Move:
    """A move between two states, by index. `share` is of the moves out of `source`."""

    source: int
    target: int
    count: int
    share: float


@dataclass(frozen=True)
class Choice:
    """An action whose mean reward in a state is `deviation` SD from the mean of such means."""

    state: Named
    action: Named
    visits: int
    mean_reward: float
    deviation: float


@dataclass(frozen=True)
class TypicalSequence:
    """The commonest of the `count` sequences that have this first and last state."""

    states: list[Named]
    actions: list[Named]
    probability: float
    count: int
    ends_best: bool
    words: str

    @property
    def indices(self) -> list[int]:
        """States and actions in turn, as the paper prints them."""
        turns = [named.index for pair in zip(self.states, self.actions, strict=False) for named in pair]
        return [*turns, self.states[-1].index]


@dataclass(frozen=True)
class Explanation:
    algorithm: str
    task: str
    # One run, or those that were pooled.
    runs: list[str]
    measures: dict[str, float]
    states_seen: int
    state_evenness: float
    pairs_tried: int
    mean_action_evenness: float
    # The most visited first, up to a limit, and the moves among them.
    states: list[StateSummary]
    moves: list[Move]
    lowest: Named
    highest: Named
    # The best first.
    unusual_choices: list[Choice]
    sequence_count: int
    sequences: list[TypicalSequence]


@dataclass(frozen=True)
class Difference:
    """A common state in which two algorithms usually do different things; the words name only those."""

    task: str
    state: Named
    algorithms: tuple[str, str]
    words: tuple[str, str]
