"""Normalised scores summed up across tasks, with their intervals."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Estimate:
    """The ends are None where some task has a single run."""

    point: float
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class Band:
    """A curve, with an interval at each of its points."""

    point: tuple[float, ...]
    lower: tuple[float, ...] | None
    upper: tuple[float, ...] | None


@dataclass(frozen=True)
class Scale:
    """The scores of a task that are normalised to 0 and to 1."""

    task: str
    low: float
    high: float


@dataclass(frozen=True)
class AlgorithmAggregates:
    name: str
    runs: int
    iqm: Estimate
    mean: Estimate
    median: Estimate
    optimality_gap: Estimate
    # The share of runs that score above each of `Aggregates.thresholds`.
    profile: Band
    # The IQM at each of `Aggregates.budget_shares`.
    efficiency: Band | None


@dataclass(frozen=True)
class Improvement:
    """The chance that a run of `algorithm` beats a run of `over`, on a task picked at random."""

    algorithm: str
    over: str
    probability: Estimate


@dataclass(frozen=True)
class Aggregates:
    # Highest IQM first.
    algorithms: tuple[AlgorithmAggregates, ...]
    # Every ordered pair.
    improvements: tuple[Improvement, ...]
    thresholds: tuple[float, ...]
    budget_shares: tuple[float, ...]
    normalisation: Literal["reference scores", "min-max"]
    scales: tuple[Scale, ...]
    level: float
    method: str
    resamples: int
    seed: int
    notes: tuple[str, ...]
