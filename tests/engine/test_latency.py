import dataclasses
import itertools

import numba
import pytest

import finbench
from finbench.backends.routes import Route
from finbench.engine.measurements import latency
from finbench.hardware.host import usable_cores
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring
from finbench.jobs.run import measure
from finbench.records.reading import read_records
from finbench.reporting.run_table import result_lines
from support import cli, edited_case, present, problem, request_for

NUMPY = finbench.devices()[-1]


@pytest.fixture(autouse=True)
def _few_requests(monkeypatch):
    monkeypatch.setattr(latency, "MOST_REQUESTS", 100)
    monkeypatch.setattr(latency, "_TRIAL_REQUESTS", 10)
    monkeypatch.setattr(latency, "_MOST_DISTINCT", 5)


def measured(device, name="black-scholes", size=100, **params):
    return measure.measure(Case(problem(name, "fp64", size, **params), device, Measuring(latency=True)))


@pytest.mark.parametrize(("name", "size"), [("black-scholes", 1), ("black-scholes", 3001), ("bonds", 100)])
def test_every_route_gives_the_right_responses(device, name, size):
    outcome = measured(device, name, size)
    requests = outcome.info.requests
    assert (outcome.status, outcome.reason, requests.count) == ("passed", None, 100)
    assert requests.route == min(requests.tried_s, key=requests.tried_s.get)
    has_one = device.type == "gpu" if device.backend == "opencl" else outcome.columns.get("threads") == 1
    assert len(requests.tried_s) == (1 if has_one else 2)
    assert requests.empty_s > 0
    assert 0 < outcome.columns["latency_p50_s"] <= requests.slowest_s


@pytest.mark.parametrize(
    ("count", "expected"), [(999, (500, None, None)), (1000, (500, 990, None)), (10_000, (5000, 9900, 9990))]
)
def test_a_percentile_is_given_only_with_ten_requests_beyond_it(monkeypatch, count, expected):
    times = itertools.cycle(range(1, count + 1))
    monkeypatch.setattr(latency, "MOST_REQUESTS", count)
    monkeypatch.setattr(latency, "MOST_SECONDS", 1e6)
    monkeypatch.setattr(latency, "_timed", lambda serve: serve() or next(times))
    columns = measured(NUMPY, size=1).columns
    assert tuple(columns.get(f"latency_{name}_s") for name in ("p50", "p99", "p999")) == expected


def test_no_request_has_the_inputs_of_the_one_before(monkeypatch):
    seen, answer = [], latency._Server.answer
    monkeypatch.setattr(
        latency._Server, "answer", lambda *given: seen.append(given[1].inputs["spot"][0]) or answer(*given)
    )
    measured(NUMPY)
    assert (len(set(seen)), any(a == b for a, b in itertools.pairwise(seen))) == (5, False)


def dropping(monkeypatch, device, number, routes=lambda own: own):
    """Have the last route drop its request with this number."""
    context = Case(problem("black-scholes"), device).executor().context
    offered = context.routes

    def faulty(program):
        *others, last = routes(offered(program))
        server, count = last.server, itertools.count(1)

        def with_fault(*given):
            serve = server(*given)
            return lambda: None if next(count) == number else serve()

        last.server = with_fault
        return [*others, last]

    monkeypatch.setattr(context, "routes", faulty)


@pytest.mark.parametrize("number", [1, 90])
def test_one_request_that_is_not_served_fails_the_case(device, monkeypatch, number):
    dropping(monkeypatch, device, number, lambda own: own[:1])
    outcome = measured(device)
    assert (outcome.status, outcome.columns.get("latency_p50_s"), outcome.samples_s) == ("failed", None, ())
    assert outcome.reason.startswith("In a request, by ")
    assert "never written" in outcome.reason


def test_a_route_that_a_driver_need_not_support_is_left_out_if_it_fails(pocl, monkeypatch):
    dropping(monkeypatch, pocl, 1)
    outcome = measured(pocl)
    assert (outcome.status, list(outcome.info.requests.tried_s)) == ("passed", ["one copy each way"])


def test_a_backend_with_no_route_of_its_own_copies_each_column(pocl, monkeypatch):
    context = Case(problem("black-scholes"), pocl).executor().context
    monkeypatch.setattr(context, "routes", lambda _: [Route(context, context.streams[0])])
    assert measured(pocl).info.requests.route == "a copy for each column"


@pytest.mark.skipif(usable_cores() < 2, reason="it needs two cores")
def test_numba_tries_a_request_on_one_thread_too(monkeypatch):
    device, asked = next(each for each in present() if each.backend == "numba"), []
    monkeypatch.setattr(numba, "set_num_threads", asked.append)
    monkeypatch.setattr(latency, "_timed", lambda serve: serve() or asked[-1])
    outcome = measure.measure(Case(problem("black-scholes", size=100), device, Measuring(latency=True), threads=2))
    assert outcome.info.requests.tried_s == {"in place": 2, "in place, on one thread": 1}
    assert (outcome.info.requests.route, outcome.columns["latency_p50_s"]) == ("in place, on one thread", 1)


def test_a_case_in_chunks_says_why_it_has_no_latency(pocl, monkeypatch):
    monkeypatch.setattr(measure.sizing, "most_items", lambda *_: 2**14)
    outcome = measured(pocl, size=2**15)
    assert (outcome.status, outcome.info.no_latency) == (
        "passed",
        "A request is one launch, which here takes 16,384 items at most.",
    )


def test_only_the_benchmarks_that_take_a_book_are_run_at_1000_items():
    request = request_for("all", latency=True)
    assert (request.sizes, all(benchmark.inputs for benchmark, _ in request.workloads)) == ([1000], True)
    assert "Left out: monte-carlo, longstaff-schwartz" in request.warnings[0]
    for name, options, cause in (("cva", {}, "not for cva"), ("bonds", {"mpi": True}, "can't go with --mpi")):
        with pytest.raises(finbench.InputError, match=cause):
            request_for(name, latency=True, **options)


def test_the_command_gives_three_percentiles_and_an_empty_requests_time():
    # On a busy machine, threads that wait for each other would leave no time for this many requests.
    result = cli("run black-scholes --backend numba --threads 1 --latency --size 10 --results runs")
    (case,) = read_records(["runs"])[0].cases
    assert case.latency_p50_s <= case.latency_p99_s <= case.latency_p999_s <= case.info.requests.slowest_s
    assert "20,000 requests, in place; an empty one takes" in result.words
    assert max(map(len, result_lines([case], 80))) <= 80


def test_requests_that_are_inexact_are_timed(pocl):
    case = edited_case(pocl, problem("black-scholes", size=10), ("price[i] = ", "price[i] = REAL(0.01) + "))
    outcome = measure.measure(dataclasses.replace(case, measuring=Measuring(latency=True, tolerance=1e5)))
    assert (outcome.status, outcome.info.requests.count) == ("inexact", 100)
