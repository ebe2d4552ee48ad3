import runpy

import numpy as np
import pytest
from scipy import stats

from finbench.records.statistics import outside_each_end, summarise
from support import ROOT

STUDY = runpy.run_path(str(ROOT / "tools/interval_study.py"))


@pytest.mark.parametrize("count", [6, 7, 10, 15, 33, 100, 5000])
def test_the_binomial_ranks_are_the_narrowest_with_95_percent_coverage(count):
    dropped = outside_each_end(count)
    assert 2 * stats.binom.cdf(dropped, count, 0.5) <= 0.05 < 2 * stats.binom.cdf(dropped + 1, count, 0.5)


@pytest.mark.parametrize("count", [6, 9, 10, 33, 100, 5000])
def test_the_interval_is_never_narrower_than_the_binomial_ranks(count):
    # Samples that alternate are worth more than independent ones, and get no credit for it.
    samples = 1 + np.random.default_rng(count).uniform(0, 0.1, count) * (-1) ** np.arange(count)
    ordered, rank, summary = np.sort(samples), int(stats.binom.ppf(0.025, count, 0.5)), summarise(samples)
    assert summary.low <= ordered[rank - 1] < ordered[-rank] <= summary.high


def test_a_few_samples_that_climb_get_an_interval_beyond_their_range_and_above_0():
    summary = summarise([1, 2, 4, 8, 16, 32, 64])
    assert 0 < summary.low < 1
    assert (summary.median, summary.low * summary.high) == pytest.approx((8, 8 * 8))


def test_equal_samples_and_a_timer_that_reads_0_give_finite_intervals():
    assert summarise([0.5] * 40).noise == summarise([0.0] * 10).noise == 0
    assert (summarise(range(6)).low, summarise(range(6)).high) == (0, 5)


@pytest.mark.parametrize(
    ("series", "count"), [("AR(0.5)", 6), ("skewed AR(0.5)", 10), ("AR(0.8)", 33), ("slow drift", 1000)]
)
def test_simulated_dependent_samples_are_covered_where_the_binomial_ranks_fail(series, count):
    plain, ours = (
        STUDY["at_fixed_count"](rule, STUDY["SERIES"][series], count, 300) for rule in (STUDY["plain_rule"], summarise)
    )
    assert plain < 0.88 <= ours


@pytest.mark.parametrize("series", ["independent", "AR(0.5)", "AR(0.8)"])
def test_simulated_coverage_survives_the_stopping_rule(series):
    coverage, _ = STUDY["when_stopped"](summarise, STUDY["SERIES"][series], 1e-3, 0.02, 150)
    assert coverage >= 0.92
