import itertools
import time
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from finbench.backends import open_backend
from finbench.hardware.nvml import Sensors
from finbench.harness import sampling
from finbench.harness.stopwatch import EventStopwatch, Stopwatch, stopwatch_for
from finbench.harness.timing import Timing
from finbench.records.statistics import summarise
from support import gpu, problem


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


@pytest.mark.parametrize("count", [6, 7, 10, 15, 33, 100, 5000])
def test_the_interval_is_the_narrowest_with_95_percent_coverage(count):
    summary = summarise(range(count))
    assert summary.low + summary.high == count - 1
    assert 2 * stats.binom.cdf(summary.low, count, 0.5) <= 0.05 < 2 * stats.binom.cdf(summary.low + 1, count, 0.5)


def test_a_sample_is_the_sum_over_chunks_and_outputs_are_poisoned_before_each(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    timing = Timing(Stopwatch(), Sensors(gpu("numba")), lambda: None)
    for seconds in (0.001, 0.002, 0.004):
        calls = []
        steps = ("upload", "download", "poison_host", "poison_device", "round_trip")
        workspace = SimpleNamespace(**{step: (lambda step=step, calls=calls: calls.append(step)) for step in steps})
        workspace.launch = lambda s=seconds, calls=calls: calls.append("launch") or (lambda: s)
        workspace.count, workspace.slices, workspace.problem = 1, 1, problem("black-scholes", size=3)
        timing.add_chunk(workspace)
        assert calls[-22:] == ["poison_host", *["poison_device", "launch"] * 10, "download"]
    assert timing.samples_s == pytest.approx([0.007] * 10)


def test_a_gpu_is_timed_by_events_after_an_eviction(text_device):
    stopwatch = stopwatch_for(open_backend(text_device))
    assert (stopwatch.evicted_bytes > 0) == (text_device.type == "gpu")
    assert text_device.type != "gpu" or stopwatch.timer == "device events"


@pytest.mark.parametrize(("factor", "timer"), [(1, "device events"), (0.024, "wall clock"), (1000, "wall clock")])
def test_events_in_other_units_are_not_believed(monkeypatch, factor, timer):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def launch(seconds):
        now[0] += seconds
        return lambda: seconds * factor

    spinner = SimpleNamespace(launch=lambda tiles, arguments: launch(int(arguments[0]) * 1e-8))
    device = SimpleNamespace(backend="opencl", type="cpu")
    backend = SimpleNamespace(device=device, allocate=lambda *_: None, compile_tool=lambda *_: spinner)
    stopwatch = EventStopwatch(backend, backend)
    assert stopwatch.timer == timer
    assert stopwatch.time(lambda: launch(0.5)) == pytest.approx(0.5)
