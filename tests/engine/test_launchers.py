"""A Launcher meets every check on code that isn't built in, and must keep to the stream that is timed."""

import dataclasses
import itertools
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.benchmarks.registry import registry
from finbench.engine import memory, sampling, stream_checks
from finbench.errors import InputError
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.spec import ArrayFunction, Launcher, Problem
from support import ROOT, TESTS, cli, has_cuda_gpu

LAUNCHERS = TESTS / "plugins/launchers.py"


@pytest.fixture(autouse=True)
def _a_short_warm_up(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0.002)


def device_of(backend):
    return next(device for device in finbench.devices() if device.backend == backend)


def outcome_of(name, device, benchmark="black-scholes", size=1000, seed=0, **params):
    found = registry([LAUNCHERS]).find(benchmark)
    problem = Problem(found, "fp64", size, {**found.defaults, **params}, seed)
    return measure(Case(problem, device, implementation_name=name))


def with_implementation(implementation):
    benchmark = dataclasses.replace(registry().find("black-scholes"), implementations=(implementation,))
    problem = Problem(benchmark, "fp64", 10, benchmark.defaults, 0)
    return Case(problem, device_of("numba"), implementation_name=implementation.name)


@pytest.mark.parametrize(("name", "backend"), [("honest", "numba"), ("padded", "numpy")])
def test_a_launcher_is_run_and_audited_as_a_plugin(name, backend):
    (case,) = finbench.run("black-scholes", plugins=LAUNCHERS, implementation=name, backend=backend, size=1009).cases
    assert (case.status, case.checked, case.kernel_source, case.implementation) == ("passed", 1009, "plugin", name)
    assert len(case.details["audit"]["new_s"]) >= 3


def test_a_launcher_prices_a_users_rows():
    terms = {"type": "call", "spot": 42, "strike": 40, "expiry": 0.5, "rate": 0.1, "volatility": 0.2}
    prices = finbench.price("black-scholes", plugins=LAUNCHERS, implementation="padded", backend="numba", **terms)
    np.testing.assert_allclose(prices["price"], 4.759422392871529, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("one-wrong", "1 of 1,000 checked is wrong. The worst is item 500"),
        ("stray", "wrote past the end of price"),
        ("meddling", "wrote to its inputs (dividend)"),
        ("memoising", "had not seen"),
        ("returning", "What it returns is ignored"),
        ("lingering", "still writing after the stream was done"),
    ],
)
def test_a_launcher_with_a_shortcut_or_a_fault_fails(name, reason):
    outcome = outcome_of(name, device_of("numpy"))
    assert (outcome.status, outcome.samples_s) == ("failed", ())
    assert reason in outcome.reason


def test_a_simulation_gets_each_chunks_seed_and_first_path_but_its_make_does_not(monkeypatch):
    whole = outcome_of("paths", device_of("numpy"), "monte-carlo", seed=5, steps=4)
    assert outcome_of("precomputed", device_of("numpy"), "monte-carlo", seed=5, steps=4).status == "failed"
    monkeypatch.setattr(memory, "MOST_ITEMS", 256)
    cut = outcome_of("paths", device_of("numpy"), "monte-carlo", seed=5, steps=4)
    assert (whole.status, cut.status, cut.info.chunks) == ("passed", "passed", 4)
    assert cut.columns["estimate"] == pytest.approx(whole.columns["estimate"], rel=1e-13)


def test_a_simulation_is_told_of_the_moments_that_it_left_out():
    assert "payoff_moments (never written)" in outcome_of("no-moments", device_of("numpy"), "monte-carlo").reason


def test_own_draws_must_be_made_in_the_launch_and_from_its_seed():
    names = ("own-paths", "drawn-early")
    honest, early = (outcome_of(name, device_of("numpy"), "monte-carlo", size=5000, steps=1) for name in names)
    assert (honest.status, early.status) == ("passed", "failed"), honest.reason
    assert "same paths for different seeds" in early.reason


def test_a_functions_working_memory_is_freed_with_its_chunk():
    working = []

    def make(problem, count, stream):
        memory = np.zeros(count)
        working.append(weakref.ref(memory))
        return lambda price: np.copyto(price, memory)

    executor = with_implementation(Launcher(name="mine", languages=("numba",), make=make)).executor()
    with executor.load(0, 10) as chunk:
        chunk.refill(10)
        assert [memory() is not None for memory in working] == [True]
    assert working[0]() is None


def test_a_plugin_in_no_backends_language_is_named():
    Path("mine.py").write_text(LAUNCHERS.read_text().replace('("numba", "numpy")', '("triton",)'))
    assert "No backend runs the languages ('triton',)" in registry([Path("mine.py")]).warnings[0]


def test_the_time_is_the_functions_and_not_that_of_make():
    def make(problem, count, stream):
        time.sleep(0.2)
        return lambda price: time.sleep(0.01)

    with with_implementation(Launcher(name="slow", languages=("numba",), make=make)).executor().load(0, 10) as chunk:
        assert 0.01 <= min(chunk.time_launch() for _ in range(3)) < 0.2


@pytest.mark.parametrize(
    ("name", "cause"),
    [("misnamed", "The launcher takes prices, but can be given only type, spot"), ("no-function", "must return")],
)
def test_a_mistake_in_a_launcher_is_named(name, cause):
    with pytest.raises(InputError, match=cause):
        outcome_of(name, device_of("numpy"))


def test_a_backend_names_the_kinds_of_implementation_that_it_runs():
    with pytest.raises(InputError, match="numba backend runs NumbaKernels or Launcher, and not ArrayFunction"):
        with_implementation(ArrayFunction(name="mine", languages=("numba",), make=print)).executor()


@pytest.fixture
def opencl(text_device):
    if text_device.backend != "opencl" or "fp64" not in text_device.precisions or text_device.own_builtins:
        pytest.skip("the launcher's kernel needs OpenCL's own functions, in fp64")
    return text_device


@pytest.mark.filterwarnings("ignore:Non-empty compiler output")
def test_a_launcher_in_opencl_is_timed_by_the_devices_events(opencl):
    small, large = (outcome_of("in-opencl", opencl, size=size) for size in (100, 1_000_000))
    assert [(each.status, each.reason) for each in (small, large)] == [("passed", None)] * 2
    assert large.info.timer == "device events"
    assert min(large.samples_s) > min(small.samples_s) > 0


@pytest.mark.filterwarnings("ignore:Non-empty compiler output")
@pytest.mark.parametrize("name", ["on-own-queue", "copying"])
def test_a_launcher_that_works_on_another_stream_fails_though_its_answers_are_right(opencl, name):
    outcome = outcome_of(name, opencl)
    assert outcome.status == "failed"
    assert "queue all its work on the stream that it is given. When that stream was held up" in outcome.reason


def test_a_launcher_that_works_on_the_host_fails_though_it_has_no_inputs(opencl):
    outcome = outcome_of("on-host", opencl, "monte-carlo", steps=1)
    assert outcome.status == "failed"
    assert "by the wall clock, of which the stream's events show" in outcome.reason


class SimulatedChunk:
    """A launch that takes 10 µs by its events, and by the wall clock 50 µs, what it hides, and the machine's delay."""

    def __init__(self, delays_s, hidden_s=0.0):
        self._delays_s, self._hidden_s = delays_s, hidden_s

    def time_launch(self):
        return 10e-6

    def wall_seconds(self):
        return 50e-6 + self._hidden_s + next(self._delays_s)


@pytest.mark.parametrize("quiet_launches", range(8))
@pytest.mark.parametrize(("hidden_s", "is_caught"), [(0, False), (0.02, True)])
def test_a_machine_that_becomes_busy_neither_frames_a_launcher_nor_covers_for_one(quiet_launches, hidden_s, is_caught):
    delays_s = itertools.chain([0] * quiet_launches, itertools.repeat(0.003))
    found = stream_checks._hidden_work(SimulatedChunk(delays_s, hidden_s), SimulatedChunk(delays_s))
    assert bool(found) == is_caught


def test_tune_passes_over_a_launcher(pocl):
    result = cli(f"tune black-scholes --device {pocl.id} --size 100 --implementation in-opencl --plugin", LAUNCHERS)
    assert (result.returncode, "has no launch shape" in result.words) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "package"), [("triton_launcher", "triton"), ("numba_cuda_launcher", "numba_cuda")])
def test_the_examples_pass_on_a_gpu(file, package):
    if not has_cuda_gpu():
        pytest.skip("no CUDA GPU")
    pytest.importorskip(package)
    plugin = ROOT / f"examples/{file}.py"
    run = finbench.run("black-scholes", plugins=plugin, backend="cuda", precision="fp32,fp64", size="1009,5M")
    assert [(case.status, case.reason) for case in run.cases if case.implementation] == [("passed", None)] * 4
