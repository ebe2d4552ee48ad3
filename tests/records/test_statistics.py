import pytest
from scipy import stats

from finbench.records.statistics import summarise


@pytest.mark.parametrize("count", [6, 7, 10, 15, 33, 100, 5000])
def test_the_interval_is_the_narrowest_with_95_percent_coverage(count):
    summary = summarise(range(count))
    assert summary.low + summary.high == count - 1
    assert 2 * stats.binom.cdf(summary.low, count, 0.5) <= 0.05 < 2 * stats.binom.cdf(summary.low + 1, count, 0.5)
