"""Who beats whom: a permutation test for each pair of algorithms."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, count

import numpy as np

from rlassay.ranking.metrics import METRICS
from rlassay.ranking.result import Contest
from rlassay.ranking.scoring import Field
from rlassay.ranking.tables import Weights, usable
from rlassay.stats.permutation import Stratum, permutation_test
from rlassay.stats.ranks import weight_above

ALPHA = 0.05


def threshold_for(algorithms: int) -> float:
    return ALPHA / algorithms


def hold_contests(fields: Sequence[Field], weights: Weights, seed: int) -> list[Contest]:
    """Both directions of every pair that met on a task."""
    weights = {name: weight for name, weight in weights.items() if METRICS[name].of_run and weight}
    algorithms = sorted({name for field in fields for name in field.algorithms})
    threshold = threshold_for(max(len(algorithms), 1))
    resamples = max(9_999, math.ceil(50 / threshold))
    contests = []
    for first, second in combinations(algorithms, 2):
        shared = [field for field in usable(fields, weights) if {first, second} <= set(field.algorithms)]
        if not shared:
            continue
        strata, chance = _strata(shared, weights, first, second)
        test = permutation_test(strata, resamples, np.random.default_rng(seed))
        facts = test.exact, test.smallest_possible <= threshold
        contests.append(Contest(first, second, chance, test.greater, test.greater <= threshold, *facts))
        contests.append(Contest(second, first, 1 - chance, test.less, test.less <= threshold, *facts))
    return contests


def unbeaten(algorithms: Sequence[str], contests: Sequence[Contest]) -> list[str]:
    beaten = {contest.second for contest in contests if contest.beats}
    return [name for name in algorithms if name not in beaten]


def runs_needed(fields: Sequence[Field], threshold: float) -> int:
    """The fewest runs of each algorithm on each task with which a clean sweep would count."""
    linked = all(run.training for field in fields for run in field.runs)
    strata = 1 if linked else len(fields)
    return next(runs for runs in count(2) if math.comb(2 * runs, runs) ** strata >= 1 / threshold)


def _strata(
    fields: Sequence[Field], weights: Weights, first: str, second: str
) -> tuple[list[Stratum], float]:
    """Scores whose sum over `first`'s runs is, up to a constant, the weighted sum of its chances.

    A training that was scored on several tasks is one unit, and swaps only with units on the same tasks.
    """
    scores = defaultdict[tuple[bool, Hashable], float](float)
    tasks = defaultdict[tuple[bool, Hashable], list[str]](list)
    chances = total = 0.0
    for field in fields:
        ours, theirs = field.rows_of(first), field.rows_of(second)
        rows, pairs = np.append(ours, theirs), len(ours) * len(theirs)
        counted = {name: weight for name, weight in weights.items() if name in field.values}
        beneath = np.sum(
            [
                weight * (len(rows) - weight_above(field.merits[name][rows]))
                for name, weight in counted.items()
            ],
            axis=0,
        )
        chances += (beneath[: len(ours)].sum() - sum(counted.values()) * len(ours) ** 2 / 2) / pairs
        total += sum(counted.values())
        for row, score in zip(rows, beneath / pairs, strict=True):
            run = field.runs[row]
            unit = run.algorithm == first, run.training or (field.task, row)
            scores[unit] += score
            tasks[unit].append(field.task)
    sides = defaultdict[tuple[str, ...], tuple[list[float], list[float]]](lambda: ([], []))
    for unit, score in scores.items():
        sides[tuple(tasks[unit])][not unit[0]].append(score)
    return [Stratum(np.sort(one), np.sort(other)) for one, other in sides.values()], float(chances / total)
