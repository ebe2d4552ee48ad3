import time
from itertools import count, cycle
from types import SimpleNamespace

import numpy as np
import pytest

import finbench
from finbench.backends import open_device
from finbench.backends.program import Work
from finbench.backends.stopwatch import EventStopwatch
from finbench.engine import sampling
from finbench.engine.measurements.end_to_end import EndToEnd
from finbench.engine.measurements.kernel_time import KernelTime
from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from finbench.records.info import CaseInfo
from support import gpu, problem


@pytest.fixture(autouse=True)
def _the_usual_budget(monkeypatch):
    monkeypatch.delenv(sampling.PATIENCE_VARIABLE)


def test_a_sample_is_the_sum_over_chunks_and_outputs_are_poisoned_before_each(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    executor = Case(problem("black-scholes", "fp64", size=3), finbench.devices()[-1]).executor()
    kernel_time = KernelTime(executor.context.sensors)
    with executor.load(0, 1) as chunk:
        for first, seconds in enumerate((0.001, 0.002, 0.004)):

            def time_it(work, seconds=seconds):
                assert np.isnan(chunk.outputs["price"]).all()
                work.start()()
                return seconds

            monkeypatch.setattr(executor.context.stopwatch, "time", time_it)
            chunk.refill(first)
            kernel_time.warm_up(chunk)
            kernel_time.add(chunk)
    assert kernel_time.samples_s == pytest.approx([0.007] * 10)


def test_an_end_to_end_sample_is_the_sum_of_each_chunks_trip(monkeypatch):
    """Every reading of this clock is a second after the last, and a trip has four stages."""
    executor, end_to_end = Case(problem("black-scholes", "fp64"), finbench.devices()[-1]).executor(), EndToEnd()
    monkeypatch.setattr("finbench.engine.measurements.end_to_end.time", SimpleNamespace(perf_counter=count().__next__))
    for first in (0, 500):
        with executor.load(first, 500) as chunk:
            end_to_end.add(chunk, share=0.5)
    assert end_to_end.samples_s == {"upload_s": [2] * 6, "download_s": [2] * 6, "end_to_end_s": [8] * 6}


def test_noisy_trips_are_sampled_for_longer_and_the_row_has_their_interval(monkeypatch):
    monkeypatch.setenv("FINBENCH_SAMPLING_SECONDS", "0.4")
    times = cycle([1.0, 1.3, 0.8, 0.9])
    monkeypatch.setattr(EndToEnd, "_timed", lambda _, chunk, *stages: [stage() or next(times) for stage in stages])
    case = Case(problem("black-scholes", "fp64", 10), finbench.devices()[-1])
    with case.executor().load(0, 10) as chunk:
        (end_to_end := EndToEnd()).add(chunk, 1)
    samples = end_to_end.samples_s["end_to_end_s"]
    assert len(samples) > 6
    made = make_row("run", "", case, Outcome("passed", info=CaseInfo(end_to_end_samples_s=tuple(samples))))
    low, high = made.info.end_to_end_interval_s
    assert 2.69 < low <= high < 3.21


def test_a_slow_case_on_the_host_takes_both_times_from_the_same_launches(monkeypatch):
    monkeypatch.setattr(sampling, "is_slow", lambda *_: True)
    outcome = measure(Case(problem("black-scholes", "fp64"), finbench.devices()[-1]))
    pairs = list(zip(outcome.samples_s, outcome.info.end_to_end_samples_s, strict=True))
    assert (len(pairs) >= 6, all(kernel_s < trip_s for kernel_s, trip_s in pairs)) == (True, True)


def test_a_gpu_is_timed_by_events_after_an_eviction(text_device):
    stopwatch = open_device(text_device).stopwatch
    assert (stopwatch.evicted_bytes > 0) == (text_device.type == "gpu")
    assert text_device.type != "gpu" or stopwatch.timer == "device events"


def simulated_stopwatch(monkeypatch, factor=1, queues_spans=True, **fields):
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
    context = SimpleNamespace(
        device=gpu("cuda:0", memory_bytes=2**30, **fields), streams=[stream], queues_spans=queues_spans
    )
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
    assert stopwatch.time(Work([span_of("sample", 0.5)])) == pytest.approx(0.5)


def test_a_device_whose_spans_end_before_they_return_gets_no_head_start(monkeypatch):
    stopwatch, launched, span_of = simulated_stopwatch(monkeypatch, queues_spans=False, type="cpu")
    stopwatch.time(Work([span_of("sample", 0.02)] * 3, is_slow_to_queue=True))
    assert launched == [("sample", 0.02)] * 3


def test_on_a_gpu_an_eviction_and_a_head_start_go_before_each_sample(monkeypatch):
    stopwatch, launched, span_of = simulated_stopwatch(monkeypatch)
    stopwatch.time(Work([span_of("sample", 1e-5)]))
    assert launched == [("evict", 0), ("spin", pytest.approx(400e-6, rel=0.01)), ("sample", 1e-5)]


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
def test_the_head_start_outlasts_the_queueing_of_many_steps(monkeypatch, kind):
    stopwatch, launched, span_of = simulated_stopwatch(monkeypatch, type=kind)
    for _ in range(2):
        stopwatch.time(Work([span_of("sample", 0.02)] * 3, is_slow_to_queue=True))
    assert launched[-6:] == 3 * [("spin", pytest.approx(0.04, rel=0.01)), ("sample", 0.02)]
