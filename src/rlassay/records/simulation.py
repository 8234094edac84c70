"""Simulated epidemics: their daily traces, and the result of `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from numpy.typing import NDArray

COMPARTMENTS = (
    "susceptible",
    "exposed",
    "asymptomatic",
    "presymptomatic",
    "mild",
    "severe",
    "hospitalised",
    "recovered",
    "dead",
)
WINDOWS = ("lockdown", "vaccinate_children", "vaccinate_adults", "vaccinate_seniors")

# A row is the end of a day, from 1. Compartments are shares of people, poverty is a share of homes, and a
# window is the share of that day for which it was in force.
TRACE_SCHEMA = pl.Schema(
    {"policy": pl.String(), "task": pl.String(), "episode": pl.Int64(), "day": pl.Int64()}
    | {name: pl.Float64() for name in (*COMPARTMENTS, "poverty", *WINDOWS)}
)


def trace_table(policy: str, task: str, episode: int, trace: Mapping[str, NDArray[Any]]) -> pl.DataFrame:
    """One episode's rows of a trace table, from the environment's `trace()`."""
    labelled = pl.DataFrame(dict(trace)).with_columns(
        policy=pl.lit(policy), task=pl.lit(task), episode=episode
    )
    return labelled.select(TRACE_SCHEMA.names()).cast(TRACE_SCHEMA)
