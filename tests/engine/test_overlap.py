import pickle

import numpy as np
import pytest

from finbench.backends import open_device
from finbench.engine import overlap
from finbench.engine.measurements.end_to_end import EndToEnd
from finbench.isolation import pool
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from support import BENCHMARKS, gpu, launch, problem


@pytest.fixture
def streams(text_device, monkeypatch):
    """A CPU has one stream, so it is given a GPU's three. The least slice is a tile."""
    context = open_device(text_device, None)
    if len(context.streams) == 1:
        stream = context.streams[0]
        monkeypatch.setattr(context, "streams", [stream, *(type(stream)(stream.queue.context) for _ in range(2))])
    monkeypatch.setattr(overlap, "LEAST_COPY_BYTES", 1)
    monkeypatch.setattr(overlap, "MOST_SLICES", 7)
    return context.streams


@pytest.mark.parametrize(
    "case",
    [problem("black-scholes", size=30_011), problem("greeks", size=30_011), problem("binomial", size=101, steps=9)],
    ids=lambda case: case.benchmark.name,
)
def test_an_overlapped_trip_gives_one_launchs_outputs(text_device, streams, case, monkeypatch):
    with Case(case, text_device).executor().load(5, case.size) as chunk:
        chunk.poison_host()
        chunk.round_trip()
        assert chunk.slice_count > len(streams)
        monkeypatch.setattr(overlap, "MOST_SLICES", 1)
        np.testing.assert_equal(dict(chunk.outputs), launch(text_device, case, start=5)[1])


def test_a_simulations_trip_downloads_only_what_its_estimates_need(text_device, streams, monkeypatch):
    sizes, download = [], streams[0].download
    monkeypatch.setattr(streams[0], "download", lambda *given: sizes.append(given[1].nbytes) or download(*given))
    with Case(problem("monte-carlo", size=30_011, steps=4), text_device).executor().load(0, 30_011) as chunk:
        EndToEnd().add(chunk, 1)
        assert (chunk.slice_count, 0 < max(sizes) < 30_011) == (1, True)
        assert chunk.verify().checked == 30_011


def test_a_stream_that_loses_its_downloads_fails_the_case(text_device, streams, monkeypatch):
    case = Case(problem("black-scholes", size=30_011), text_device)
    assert measure(case).status == "passed"
    monkeypatch.setattr(streams[2], "download", lambda *_: None)
    assert "overlapped, the outputs differ" in measure(case).reason


def test_a_case_with_one_stream_is_never_timed_in_a_process_that_has_used_several(monkeypatch):
    class StandIn:
        alive = True

        def __init__(self, environment):
            pass

        def close(self):
            self.alive = False

    def worker(name, size, for_timing=True):
        with Case(problem(name, size=size), gpu("cuda:9")).worker(for_timing) as child:
            return child

    monkeypatch.setattr(pool, "Child", StandIn)
    monkeypatch.setattr(pool, "_idle", {})
    first = worker("longstaff-schwartz", 200_000)
    assert worker("greeks", 5_000_000) is worker("bonds", 5_000_000) is worker("greeks", 9, for_timing=False) is first
    assert worker("longstaff-schwartz", 200_000) is worker("binomial", 1024) is not first


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_problem_can_still_be_sent_to_a_worker_once_its_slices_are_counted(name):
    own = problem(name, size=BENCHMARKS[name].default_size)
    slices = overlap.most_slices(own, own.size)
    assert overlap.most_slices(pickle.loads(pickle.dumps(own)), own.size) == slices
