import time
from types import SimpleNamespace

import numpy as np
import pytest

import finbench
from finbench.backends import open_device
from finbench.backends.stopwatch import EventStopwatch
from finbench.engine import sampling
from finbench.engine.timing import Timing
from finbench.jobs.case import Case
from support import gpu, problem


@pytest.fixture(autouse=True)
def _the_usual_budget(monkeypatch):
    monkeypatch.delenv(sampling.PATIENCE_VARIABLE)


def test_a_sample_is_the_sum_over_chunks_and_outputs_are_poisoned_before_each(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    with Case(problem("black-scholes", "fp64", size=3), finbench.devices()[-1]).executor() as executor:
        timing = Timing(executor)
        for first, seconds in enumerate((0.001, 0.002, 0.004)):

            def time_it(spans, steps, seconds=seconds):
                assert np.isnan(executor.outputs["price"]).all()
                spans[0]()
                return seconds

            monkeypatch.setattr(executor.context.stopwatch, "time", time_it)
            executor.load(first, 1)
            timing.add_chunk()
    assert timing.samples_s == pytest.approx([0.007] * 10)


def test_a_gpu_is_timed_by_events_after_an_eviction(text_device):
    stopwatch = open_device(text_device).stopwatch
    assert (stopwatch.evicted_bytes > 0) == (text_device.type == "gpu")
    assert text_device.type != "gpu" or stopwatch.timer == "device events"


def simulated_stopwatch(monkeypatch, factor=1, **fields):
    """On a device whose clock runs `factor` times too fast. Also the kernels launched, and a maker of timed spans."""
    now, launched = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def span_of(name, seconds):
        def span():
            now[0] += seconds
            launched.append((name, seconds))
            return lambda: seconds * factor

        return span

    def prepare(program, calls):
        return span_of(calls[0].kernel, int(calls[0].arguments[0]) * 1e-8 if calls[0].kernel == "spin" else 0)

    stream = SimpleNamespace(prepare=prepare, fill=lambda *_: None, finish=lambda: None)
    context = SimpleNamespace(device=gpu("cuda:0", memory_bytes=2**30, **fields), streams=[stream])
    context.allocate, context.compile_tool = lambda *_: None, lambda *_: SimpleNamespace(tile=256)
    stopwatch = EventStopwatch(context)
    launched.clear()
    return stopwatch, launched, span_of


@pytest.mark.parametrize(
    ("factor", "timer"),
    [
        (1, "device events"),
        (0.024, "rescaled device events"),
        (1000, "rescaled device events"),
        (0, "wall clock"),
        (0.5, "wall clock"),
    ],
)
def test_events_in_other_units_are_rescaled_and_those_that_keep_no_time_are_not_believed(monkeypatch, factor, timer):
    stopwatch, _, span_of = simulated_stopwatch(monkeypatch, factor, type="cpu")
    assert stopwatch.timer == timer
    assert stopwatch.time([span_of("sample", 0.5)]) == pytest.approx(0.5)


def test_on_a_gpu_an_eviction_and_a_head_start_go_before_each_sample(monkeypatch):
    stopwatch, launched, span_of = simulated_stopwatch(monkeypatch)
    stopwatch.time([span_of("sample", 1e-5)])
    assert launched == [("evict", 0), ("spin", pytest.approx(400e-6, rel=0.01)), ("sample", 1e-5)]


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
def test_the_head_start_outlasts_the_queueing_of_many_steps(monkeypatch, kind):
    stopwatch, launched, span_of = simulated_stopwatch(monkeypatch, type=kind)
    for _ in range(2):
        stopwatch.time([span_of("sample", 0.02)] * 3, steps=500)
    assert launched[-6:] == 3 * [("spin", pytest.approx(0.04, rel=0.01)), ("sample", 0.02)]
