"""The metrics of a run that need its domain."""

import numpy as np

from rlassay.domain.binning import Binned
from rlassay.domain.frequencies import action_frequency, pairs_of, state_frequency
from rlassay.domain.sequences import route_ends
from rlassay.domain.values import state_values


def domain_measures(run: Binned) -> dict[str, float]:
    """Percentages by name. One that the run has no steps for is left out."""
    measures = {}
    if not run.test.all():
        measures["state_coverage"] = state_frequency(run).coverage
        measures["unified_coverage"] = action_frequency(run, pairs_of(run, ~run.test)).coverage
    best = run.best_states()
    if best is None or not run.test.any():
        return measures
    ends = route_ends(run, state_values(run))
    measures["best_sequences"] = (
        100 * sum(count for state, count in ends.items() if best[state]) / ends.total()
    )
    # An episode without its closing row has an unknown end, which is not guessed.
    for name, rows in (("best_endings", run.test & ~run.acted), ("time_in_best", run.test & run.acted)):
        if rows.any():
            measures[name] = float(100 * np.mean(best[run.state[rows]]))
    return measures
