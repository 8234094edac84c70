"""Chan et al.'s nine measures, put together from our parts, against Google's implementation."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlassay.stats import series

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "reliability.json").read_text())


def normalised(curves, baseline):
    if baseline == "curve_range":
        return [(t, y / (np.quantile(y, 0.95) - y[0])) for t, y in curves]
    if baseline == "median_perf":
        return [(t, y / np.median(y)) for t, y in curves]
    low, high = baseline if isinstance(baseline, list) else (0, baseline or 1)
    return [(t, (y - low) / (high - low)) for t, y in curves]


def ours(metric, curves, alpha=0.05, window_size=None, eval_points=None, lowpass_thresh=None, baseline=None):
    lower = partial(series.lower_tail_mean, share=alpha)
    if metric == "MedianPerfDuringTraining" and window_size is None:
        shared = series.shared_times(curves)
        window_size, eval_points = np.ptp(shared) + 1, shared[-1:]
    windows = partial(series.in_trailing_windows, width=window_size, ends=eval_points)
    if metric == "IqrAcrossRuns" and baseline == "curve_range":
        baseline = np.median([np.quantile(y, 0.95) - y[0] for _, y in curves])
    curves = normalised(curves, baseline)
    if across := {"IqrAcrossRuns": series.iqr, "LowerCVaROnAcross": lower}.get(metric):
        return series.across_series(curves, across, eval_points, lowpass_thresh)
    measure = {
        "IqrWithinRuns": lambda curve: windows(series.slopes(curve), series.iqr),
        "LowerCVaROnDiffs": lambda curve: lower(series.slopes(curve)[1]),
        "UpperCVaROnDrawdown": lambda curve: series.upper_tail_mean(series.drawdowns(curve[1]), alpha),
        "MedianPerfDuringTraining": lambda curve: windows(curve, series.median),
        "IqrAcrossRollouts": lambda curve: series.iqr(curve[1]),
        "LowerCVaRAcrossRollouts": lambda curve: lower(curve[1]),
        "MedianPerfAcrossRollouts": lambda curve: series.median(curve[1]),
    }[metric]
    return [measure(curve) for curve in curves]


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["id"])
def test_the_reference_is_matched(case):
    chosen = [REFERENCE[case["input"]][at] for at in case["runs"]]
    curves = [(np.array(each["timepoints"]), np.array(each["values"])) for each in chosen]
    np.testing.assert_allclose(
        ours(case["metric"], curves, **case["params"]), case["output"], rtol=0, atol=1e-6
    )


@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(0, 1))
def test_quantiles_are_numpys(values, share):
    assert series.quantile(np.array(values), share) == pytest.approx(np.quantile(values, share), abs=1e-6)


def test_a_low_cut_off_leaves_a_constant_alone():
    assert series.low_pass(np.full(200, 3.0), 0.005) == pytest.approx(3)
