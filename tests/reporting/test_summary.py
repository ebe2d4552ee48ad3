from pathlib import Path

import pytest

from finbench.errors import InputError
from finbench.records.reading import read_records
from finbench.reporting import figures, summary_tables
from finbench.reporting.only import only
from finbench.reporting.sections import sections
from finbench.reporting.study import make_study
from finbench.reporting.text import margin
from made_up import CPU, GPU, row, saved, suite_rows
from support import cli, gpu, rows_of

GPU_CL, CPU_CL = gpu("opencl:0:0", GPU.name), gpu("opencl:1:0", f"pthread-{CPU.name}", type="cpu")


def study_of(*cases):
    saved("runs", *cases)
    return make_study(read_records(["runs"]))


def test_a_built_in_benchmark_outside_the_suite_comes_last_and_is_marked(monkeypatch):
    monkeypatch.setattr(figures, "KINDS", {})
    summary, *others = sections(study_of(row(name="heston-calibration", size=4096), *suite_rows(lambda _: 2)))
    _, scores, overview = summary.tables
    assert scores.rows[0][1] == "500 ±2.0%"
    assert [each[0] for each in overview.rows[-2:]] == ["cva", "heston-calibration‡"]
    assert others[-1].name == "heston-calibration"


def test_the_report_opens_with_the_answer_and_then_has_a_section_for_each_benchmark(monkeypatch):
    monkeypatch.setattr(figures, "KINDS", {})
    summary, portability, *others = sections(study_of(*suite_rows(lambda _: 2), row(device=GPU_CL, size=5_000_000)))
    machines, scores, overview = summary.tables
    assert (machines.rows[0][0], [picture.name for picture in summary.pictures]) == ("Big GPU", ["suite"])
    assert scores.rows[0][:5] == ["Big GPU, CUDA", "500 ±2.0%", "", "500 ±26%", ""]
    assert scores.rows[1][5] == "fp32: Not run: all but black-scholes."
    assert overview.header[3:] == ["Big GPU, CUDA", "Big GPU, OpenCL"]
    assert (len(overview.rows), overview.rows[0][4], overview.rows[1][4]) == (13, "1.00 ms", "")
    assert (portability.name, [section.name for section in others]) == (
        "portability",
        [each[0] for each in overview.rows],
    )


def test_portability_is_the_harmonic_mean_of_the_efficiencies():
    times = {GPU: (1, 1), GPU_CL: (1, 4), CPU: (100, 100), CPU_CL: (400, 400)}
    cases = [
        row(time, device, name)
        for device, own in times.items()
        for name, time in zip(("greeks", "repo"), own, strict=True)
    ]
    # Only one backend tried this, so it is no case against the other.
    (table,) = summary_tables.portability_tables(study_of(*cases, row(name="bonds")))
    assert table.rows == [
        ["CUDA", "fp32", "100%", "", "0%", "100%"],
        ["OpenCL", "fp32", "50%", "25%", "33%", "33%"],
        ["Numba", "fp32", "", "100%", "0%", "100%"],
    ]
    (table,) = summary_tables.portability_tables(study_of(row(device=GPU_CL, name="bonds", status="failed")))
    assert table.rows[1] == ["OpenCL", "fp32", "0%", "25%", "0%", "0%"]


def test_a_backend_that_ran_other_cases_does_not_take_its_device_out_of_the_table():
    library = gpu("torch:cpu", CPU.name, type="cpu")
    cases = [row(1, CPU), row(4, CPU_CL), row(1, CPU, "greeks"), row(10, library, "greeks"), row(1, GPU)]
    (table,) = summary_tables.portability_tables(study_of(*cases))
    assert {each[0]: each[2:5] for each in table.rows} == {
        "CUDA": ["100%", "", "0%"],
        "OpenCL": ["", "25%", "0%"],
        "Numba": ["", "100%", "0%"],
        "PyTorch": ["", "10%", "0%"],
    }


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["greeks,MONTE_CARLO"], [0, 1, 2, 3]),
        (["greeks", "fp64"], [1]),
        (["cpu"], [2]),
        (["big"], [0, 1, 3, 4]),
        (["steps=4,steps=8", "cuda"], [3]),
        (["Nightly"], [4]),
        (["2k"], [4]),
    ],
)
def test_only_keeps_the_cases_that_match_one_word_of_each_kind(words, kept):
    cases = [row(name="greeks"), row(name="greeks", precision="fp64"), row(device=CPU, name="monte-carlo", steps=4)]
    saved("runs", *cases, row(name="monte-carlo", steps=8), row(label="nightly", size=2000))
    (whole,) = records = read_records(["runs"])
    (record,) = only(records, words)
    assert (list(record.cases), record.is_cut_short) == ([whole.cases[n] for n in kept], False)


@pytest.mark.parametrize(("words", "cause"), [("greks", "Did you mean greeks"), ("greeks,numba", "matches all of")])
def test_a_filter_that_keeps_nothing_is_refused(words, cause):
    saved("runs", row(name="greeks"), row(device=CPU))
    with pytest.raises(InputError, match=cause):
        only(read_records(["runs"]), [words])


def test_a_filtered_report_says_so_and_blames_no_device_for_what_is_left_out():
    saved("runs", *suite_rows())
    assert cli("report runs --out out --only greeks").returncode == 0
    text = Path("out/report.md").read_text(encoding="utf-8")
    assert ("Only the cases that match greeks" in text, "Not run" in text, "bonds" in text) == (True, False, False)
    assert len(rows_of(Path("out/results.csv").read_text())) == 1


@pytest.mark.parametrize(
    ("interval", "text"),
    [((0.99, 1.01), "±1.0%"), ((0.7, 1.4), "±35%"), ((0.3, 3.2), "×/÷3.3"), ((5e-6, 2e5), "(unbounded)")],
)
def test_a_wide_interval_is_a_factor(interval, text):
    assert margin(interval[0], 1, interval[1]) == text
