"""Suites as data, and the large class."""

import runpy
from types import SimpleNamespace

import msgspec
import pytest
from msgspec import structs

import finbench
from finbench.benchmarks import BUILT_IN
from finbench.cli.progress import time_left
from finbench.engine import memory
from finbench.engine.workspace import layout
from finbench.jobs import score
from finbench.jobs.options import Options
from finbench.records import suite
from finbench.records.reading import read_records
from finbench.reporting.score_table import score_lines
from finbench.reporting.scores import scores_of
from finbench.reporting.series import named_rows
from finbench.spec import Launch, Problem
from made_up import row, saved, suite_rows, with_info
from support import ROOT, cli, gpu

LARGE = suite.newest_suite("large")
REQUEST = score.request_for(LARGE, Options())


def large_rows(seconds=1.0, joules=100.0, sustain_s=10, precision="fp32"):
    """Kernel times of half a second, so that only the sustained ones differ."""
    run = {"seconds": sustain_s, "launches": 9, "drift": 0, "trace": []}
    return [
        with_info(
            row(
                0.5,
                name=benchmark.name,
                size=(size := LARGE.cases[benchmark.name].size),
                precision=precision,
                fields={"sustained_s": seconds, "energy_j_per_item": joules and joules / size},
                **params,
            ),
            sustained=run,
        )
        for benchmark, params in REQUEST.workloads
    ]


@pytest.fixture
def with_reference(monkeypatch):
    """The large class, with a made-up device as its reference."""
    record = saved("reference", *large_rows(), *large_rows(precision="fp64"))
    made = runpy.run_path(str(ROOT / "tools/suite_reference.py"))["with_reference"](LARGE, record, "cuda")
    stored = msgspec.json.decode(msgspec.json.encode(made), type=suite.Suite)
    suites = [stored, suite.newest_suite()]
    monkeypatch.setattr(suite, "_suites", lambda: suites)


def test_the_large_class_has_every_benchmark_and_names_every_parameter():
    assert list(LARGE.cases) == [benchmark.name for benchmark in BUILT_IN]
    for benchmark, params in REQUEST.workloads:
        named = [each.partition("=")[0] for each in LARGE.cases[benchmark.name].params.split()]
        assert (named, LARGE.cases[benchmark.name].size >= 4 * benchmark.default_size) == (sorted(params), True)
    heston = dict(REQUEST.workloads)[REQUEST.workloads[8][0]]
    assert (heston["assets"], REQUEST.default_sizes["heston-greeks"], heston["steps"]) == (10, 100_000, 1260)


@pytest.mark.parametrize("name", ["longstaff-schwartz", "heston-greeks"])
def test_what_cannot_be_cut_into_chunks_fits_a_24_gb_card_in_fp64(name, monkeypatch):
    """OpenCL offers a quarter of the memory for one buffer."""
    monkeypatch.setattr(memory, "available_memory_bytes", lambda: 14 * 10**9)
    card = SimpleNamespace(device=gpu("opencl:0:0", max_buffer_bytes=6 * 10**9), free_memory_bytes=lambda: 23 * 10**9)
    benchmark, params = next(each for each in REQUEST.workloads if each[0].name == name)
    size, text = LARGE.cases[name].size, benchmark.implementations[0]
    room_bytes = memory.room_for_scratch(card, memory.UNSHARED)
    whole = Launch(
        Problem(benchmark, "fp64", size, params, 0), 0, size, text.gpu_shape.tile, text.gpu_shape, room_bytes, 6 * 10**9
    )
    assert memory.items_that_fit(card, text, whole) == size
    assert sum(slot.size_bytes for slot in layout(text, whole).values()) < 18 * 10**9


@pytest.mark.usefixtures("with_reference")
def test_the_large_class_is_scored_on_sustained_times_and_energy_beside_the_default_class():
    found = finbench.score(saved("runs", *suite_rows(), *large_rows(seconds=4, joules=200)))
    figures = [[each[key] for key in ("suite", "class", "score", "end_to_end_score", "energy_score")] for each in found]
    thousand, about = pytest.approx(1000), pytest.approx
    assert figures == [[3, "default", thousand, thousand, None], [3, "large", about(250), thousand, about(500)]]
    assert [each["class"] for each in finbench.score("runs", size_class="large")] == ["large"]
    text = "\n".join(score_lines(scores_of(named_rows(read_records(["runs"]))), 80))
    assert "fp32 energy score: 500" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.usefixtures("with_reference")
def test_a_device_with_no_sensor_has_the_other_scores():
    (found,) = finbench.score(saved("runs", *large_rows(joules=None)))
    assert (found["score"], found["energy_score"]) == (pytest.approx(1000), None)


@pytest.mark.usefixtures("with_reference")
def test_a_case_that_was_sustained_for_less_long_does_not_count():
    found = finbench.score(saved("runs", *large_rows()[:-1], large_rows(sustain_s=2)[-1]), size_class="large")
    assert [(each["score"], each["reason"]) for each in found] == [
        (None, "Run only without --sustain 10: heston-calibration.")
    ]


def test_a_record_is_scored_in_the_newest_suite_that_it_holds():
    cases = suite_rows()
    (older,) = (each for each in suite.suites() if each.number == 2)
    old = [row(case.reference["fp32"]["time_s"], name=name, size=case.size) for name, case in older.cases.items()]
    records = (saved("old", *old), saved("new", *cases), saved("neither", *cases[1:]))
    found = [(each["suite"], each["score"]) for record in records for each in finbench.score(record)]
    assert found == [(2, pytest.approx(1000)), (3, pytest.approx(1000)), (3, None)]


def test_a_device_that_cannot_hold_a_case_is_told_before_anything_runs(monkeypatch, tmp_path):
    huge = {"longstaff-schwartz": structs.replace(LARGE.cases["longstaff-schwartz"], size=10**9)}
    made = structs.replace(LARGE, cases={"black-scholes": LARGE.cases["black-scholes"]} | huge)
    monkeypatch.setattr(suite, "_suites", lambda: [made])
    with pytest.raises(finbench.NoDeviceError, match=r"can't hold the large class in fp32, so nothing was run.* needs"):
        finbench.score(size_class="large", backend="numba", results="runs")
    assert not list(tmp_path.glob("runs/*"))


def test_a_sustained_suite_runs_its_own_sizes_and_parameters(monkeypatch):
    case = suite.SuiteCase(3000, "steps=7", {"fp32": {"time_s": 1.0, "end_to_end_s": 1.0}})
    made = structs.replace(LARGE, sustain_s=0.2, cases={"monte-carlo": case})
    monkeypatch.setattr(suite, "_suites", lambda: [made])
    (found,) = finbench.score(size_class="large", backend="numba", precision="fp32", results="runs")
    (ran,) = read_records(["runs"])[0].cases
    assert (ran.size, ran.settings["steps"], ran.info.sustained.seconds) == (3000, "7", 0.2)
    assert found["score"] == pytest.approx(1000 / ran.sustained_s)


def test_without_the_whole_class_the_command_says_how_to_run_it():
    saved("runs", large_rows()[0])
    result = cli("score --from runs --class large")
    assert (result.returncode, "`finbench score --class large` runs it" in result.words) == (2, True)


@pytest.mark.parametrize(
    ("elapsed_s", "done", "text"),
    [
        (5, 0.5, ""),
        (60, 0, ""),
        (60, 0.25, "about 3 min left, "),
        (60, 0.99, "about 1 min left, "),
        (3600, 0.2, "about 4 h left, "),
    ],
)
def test_the_time_left_follows_the_pace_so_far(elapsed_s, done, text):
    assert time_left(elapsed_s, done) == text
