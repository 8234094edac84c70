"""The evaluators and metrics of a suite, as classes with the same fields as in YAML."""

from rlassay.suites.decisions_evaluators import (
    OffPolicyImprovement,
    OffPolicyValue,
    SequentialOffPolicyImprovement,
    SequentialOffPolicyValue,
)
from rlassay.suites.episode_evaluators import (
    EpisodeCostWithin,
    EpisodeReturn,
    EpisodeSuccess,
    EveryReplicate,
    Quantile,
)

__all__ = [
    "EpisodeCostWithin",
    "EpisodeReturn",
    "EpisodeSuccess",
    "EveryReplicate",
    "OffPolicyImprovement",
    "OffPolicyValue",
    "Quantile",
    "SequentialOffPolicyImprovement",
    "SequentialOffPolicyValue",
]
