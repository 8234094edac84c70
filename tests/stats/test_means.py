import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, logit, logsumexp
from scipy.stats import beta, binom, binomtest

from rlassay.stats.means import Sample, mean_interval
from rlassay.stats.quantiles import quantile_difference, quantile_interval
from tests.stats.coverage import assert_covers

METHODS = ["gaffke", "betting"]
UNIT = (0, 1)
LAWS = {
    "skewed": (lambda random, size: random.beta(0.2, 5, size), 0.2 / 5.2),
    "constant": (lambda random, size: np.full(size, 0.3), 0.3),
    "rare": (lambda random, size: random.random(size) < 0.004, 0.004),
    "rare disaster": (
        lambda random, size: (random.random(size) > 0.02) * random.uniform(0.8, 1, size),
        0.882,
    ),
}


def passes(count, size):
    return Sample.of(np.arange(size) < count, UNIT)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(
    ("count", "size"), [(0, 1), (1, 1), (0, 30), (7, 30), (30, 30), (46, 10_000), (400_000, 1_000_000)]
)
def test_passes_get_the_exact_binomial_interval(count, size, level):
    interval = mean_interval(passes(count, size), level)
    exact = binomtest(count, size).proportion_ci(level)
    assert (interval.lower, interval.upper) == pytest.approx(exact, abs=1e-11)
    assert (interval.method, interval.level) == ("clopper_pearson", level)


def test_the_reference_episodes_match_the_formula(reference):
    lines = (reference / "suites/episodes/data.jsonl").read_text().splitlines()
    tasks = [json.loads(line)["input"] for line in lines]
    expected = json.loads((reference / "suites/expected.json").read_text())["episodes"]
    baseline, candidate = (
        Sample.of([[episode["return"] for episode in task[side]] for task in tasks], (0, 100))
        for side in ("baseline", "candidate")
    )
    for name, sample in (("baseline", baseline), ("compare", candidate.minus(baseline))):
        interval, wanted = mean_interval(sample), expected[name]["episode_return"]
        assert interval.estimate == pytest.approx(wanted["estimate"], abs=1e-6)
        assert [interval.lower, interval.upper] == pytest.approx(wanted["formula"], abs=0.02)


def test_a_missing_value_counts_at_its_worst_on_each_side():
    interval = mean_interval(Sample.of([1] * 6 + [0] * 2 + [math.nan] * 2, UNIT))
    assert (interval.estimate, interval.observed, interval.missing) == (0.75, 8, 2)
    assert interval.lower == pytest.approx(binomtest(6, 10).proportion_ci().low)
    assert interval.upper == pytest.approx(binomtest(8, 10).proportion_ci().high)


def test_nothing_observed_gives_the_whole_range():
    interval = mean_interval(Sample.of([math.nan] * 3, (-5, 5)))
    assert math.isnan(interval.estimate)
    assert (interval.lower, interval.upper) == (-5, 5)


def test_one_missing_repeat_widens_only_its_own_share():
    difference = Sample.of([[4, math.nan]], (0, 10)).minus(Sample.of([[1, 2, 3]], (0, 10)))
    assert (*difference.values, *difference.least, *difference.most) == (2, 0, 5)
    assert (difference.limits, difference.missing) == ((-10, 10), 1)


def test_the_betting_bound_is_where_the_wealth_reaches_its_goal():
    values = np.random.default_rng(3).beta(2, 3, 200)
    usual = np.linspace(logit(0.007), logit(0.98), 20)
    stakes = expit([*usual, *(usual[0] - np.arange(1, 13))])[:, None]
    money = [0.9 / 20] * 20 + [0.1 / 12] * 12

    def excess(mean):
        return logsumexp(np.log(1 + stakes * (values - mean) / mean).sum(axis=1), b=money) - np.log(40)

    assert mean_interval(Sample.of(values, UNIT), method="betting").lower == pytest.approx(
        brentq(excess, 0.1, 1)
    )


def test_the_betting_interval_keeps_narrowing_on_rare_values():
    lower, upper = mean_interval(passes(5, 1000)).project(10_000)
    assert 0.0049 < lower < 0.005 < upper < 0.0052


@pytest.mark.parametrize("method", METHODS)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=80), st.randoms())
def test_order_changes_nothing(method, values, random):
    interval = mean_interval(Sample.of(values, UNIT), method=method)
    assert 0 <= interval.lower <= interval.estimate <= interval.upper <= 1
    random.shuffle(values)
    assert mean_interval(Sample.of(values, UNIT), method=method) == interval


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 5, 45])
@pytest.mark.parametrize("pair", [(0, 1), (0.1, 0.6), (0.9, 1)])
def test_exact_coverage_of_every_law_on_two_values(pair, size, method):
    counts, chances = np.arange(size + 1), np.linspace(0, 1, 501)
    found = [mean_interval(Sample.of(np.repeat(pair, [size - k, k]), UNIT), method=method) for k in counts]
    truths = np.interp(chances, UNIT, pair)
    held = np.array([(each.lower <= truths) & (truths <= each.upper) for each in found])
    assert (held * binom.pmf(counts[:, None], size, chances)).sum(axis=0).min() >= 0.95


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 10, 100, 10_000])
@pytest.mark.parametrize("law", LAWS)
def test_coverage_of_the_mean(law, size, method):
    draw, truth = LAWS[law]
    trials = 40 if size > 100 else 120
    assert_covers(lambda r: mean_interval(Sample.of(draw(r, size), UNIT), method=method), truth, trials)


@pytest.mark.parametrize("size", [3, 300])
def test_coverage_of_a_difference_whose_bad_values_go_missing(size):
    def interval(random):
        shared = random.random((size, 1))
        first, second = shared * random.random((size, 3)), shared * random.beta(2, 1, (size, 2))
        first[first < 0.02] = math.nan
        return mean_interval(Sample.of(first, UNIT).minus(Sample.of(second, UNIT)))

    assert_covers(interval, 1 / 4 - 1 / 3)


def test_betting_survives_looking_after_every_value():
    size, truth = 150, 0.3
    random = np.random.default_rng(4)
    counts = (random.random((4000, size)) < truth).cumsum(axis=1)

    def ever_wrong(method):
        wrong = np.zeros(len(counts), bool)
        for seen in range(5, size + 1, 5):
            for count in np.unique(counts[:, seen - 1]):
                interval = mean_interval(passes(count, seen), method=method)
                wrong |= (counts[:, seen - 1] == count) & (not interval.lower <= truth <= interval.upper)
        return wrong.mean()

    assert ever_wrong("betting") < 0.05 < ever_wrong("gaffke")


@pytest.mark.parametrize(("size", "quantile"), [(100, 0.5), (100, 0.1), (37, 0.8)])
def test_a_quantile_gets_the_binomial_order_statistics(size, quantile):
    interval = quantile_interval(Sample.of(np.arange(1, size + 1), (0, 1000)), quantile)
    assert interval.lower == binom.ppf(0.025, size, quantile)
    assert interval.upper == binom.ppf(0.975, size, quantile) + 1
    assert interval.estimate == math.ceil(size * quantile)


def test_a_quantile_of_few_values_reaches_the_limits():
    interval = quantile_interval(Sample.of([1, 2, 3], (0, 10)), 0.5)
    assert (interval.lower, interval.estimate, interval.upper) == (0, 2, 10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 30, 10_000])
def test_coverage_of_a_quantile_whose_bad_values_go_missing(size, method):
    def interval(random):
        values = random.beta(0.5, 3, size)
        return quantile_interval(
            Sample.of(np.where(values < 1e-3, math.nan, values), UNIT), 0.2, method=method
        )

    assert_covers(interval, beta.ppf(0.2, 0.5, 3), trials=40)


def test_coverage_of_a_difference_of_quantiles():
    def interval(random):
        values = random.random(200)
        return quantile_difference(Sample.of(values, UNIT), Sample.of((1 - values) ** 2, UNIT), 0.5)

    assert_covers(interval, 0.25)
