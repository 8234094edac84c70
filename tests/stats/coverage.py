"""Seeded coverage checks. Set RLASSAY_TRIALS to run more trials, and pass -s to see each figure."""

import os

import numpy as np
from scipy.stats import binom

LEVEL = 0.95


def assert_covers(interval_of, truth, trials=120):
    """Fails on more misses than an interval with nominal coverage would have once in a thousand runs."""
    trials = int(os.environ.get("RLASSAY_TRIALS", trials))
    random = np.random.default_rng(0)
    intervals = [interval_of(random) for _ in range(trials)]
    pairs = intervals if truth is None else [(interval, truth) for interval in intervals]
    # Crossed bounds are reported as the whole range, which must not count as a hit.
    misses = sum(
        "suspect" in each.caveats or not each.lower - 1e-12 <= value <= each.upper + 1e-12
        for each, value in pairs
    )
    print(f"coverage {1 - misses / trials:.4f} {os.environ['PYTEST_CURRENT_TEST']}")
    assert misses <= binom.ppf(0.999, trials, 1 - LEVEL)
