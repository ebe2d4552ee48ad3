import itertools

import numpy as np
import pytest

from finbench.engine import sampling
from finbench.records.statistics import summarise


@pytest.fixture(autouse=True)
def _the_usual_budget(monkeypatch):
    monkeypatch.delenv(sampling.PATIENCE_VARIABLE)


def sampled(times, slow=False, share=1.0):
    """Sampling against a clock that only the samples advance."""
    now = [0.0]
    times = iter(times)

    def take():
        now[0] += (seconds := next(times))
        return seconds

    return sampling.sample_until_steady(take, share, slow, lambda: now[0])


def test_a_steady_case_takes_ten_samples_and_a_slow_one_six():
    assert len(sampled(itertools.repeat(0.001))) == 10
    assert len(sampled(itertools.cycle([1.0, 2.0]), slow=True)) == 6


def test_sampling_goes_on_until_the_interval_is_within_one_percent():
    samples = sampled(np.random.default_rng(0).normal(1e-4, 1e-5, 5000))
    assert 100 < len(samples) < 5000
    assert summarise(samples).noise <= 0.01


@pytest.mark.parametrize("share", [1, 0.25])
def test_a_noisy_case_stops_at_its_share_of_the_budget(share):
    assert sum(sampled(itertools.cycle([0.01, 0.02]), share=share)) == pytest.approx(2 * share, abs=0.021)


def test_a_steady_case_with_one_stray_sample_takes_a_few_tens_at_most():
    for seed in range(20):
        times = np.random.default_rng(seed).normal(1e-4, 3e-7, 5000)
        times[seed % 10] *= 1.5
        assert len(sampled(times)) <= 33
