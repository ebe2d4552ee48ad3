import dataclasses
from pathlib import Path

import pytest

from finbench.errors import InputError
from finbench.records.reading import read_records
from finbench.records.suite import FOLDER
from finbench.reporting import summary_tables
from finbench.reporting.figures.styles import SeriesStyles
from finbench.reporting.methods import methods_paragraph
from finbench.reporting.only import only
from finbench.reporting.report import sections
from finbench.reporting.series import short_names
from finbench.reporting.standings import KERNEL, standings
from finbench.reporting.study import make_study
from finbench.reporting.text import margin, seconds, with_margin
from made_up import CPU, GPU, SUITE_2_RECORDS, inexact, row, saved, suite_rows, undrawn
from support import cli, gpu, rows_of

GPU_CL, CPU_CL = gpu("opencl:0:0", GPU.name), gpu("opencl:1:0", f"pthread-{CPU.name}", type="cpu")


def study_of(*cases):
    saved("runs", *cases)
    return make_study(read_records(["runs"]))


@pytest.fixture
def _undrawn(monkeypatch):
    undrawn(monkeypatch)


@pytest.mark.usefixtures("_undrawn")
def test_one_device_has_its_score_and_its_times_with_a_benchmark_outside_the_suite_last():
    summary, *others = sections(study_of(row(fields={"benchmark": "an-outsider"}), *suite_rows(lambda _: 2)))
    scores, overview = summary.tables
    assert dict(zip(scores.header, scores.rows[0], strict=True))["Score"] == "500 (490–510)"
    assert [each[0] for each in overview.rows[-2:]] == ["heston-calibration", "an-outsider‡"]
    assert [each.name for each in others[-2:]] == ["an-outsider", "methods"]


@pytest.mark.usefixtures("_undrawn")
def test_the_report_opens_with_which_device_is_faster_with_and_without_transfers():
    gpu_rows = [dataclasses.replace(case, end_to_end_s=40 * case.kernel_median_s) for case in suite_rows()]
    cpu_rows = [dataclasses.replace(case, end_to_end_s=case.kernel_median_s) for case in suite_rows(lambda _: 10, CPU)]
    others = row(device=GPU_CL, size=5_000_000), row(device=CPU_CL, status="skipped")
    summary, overview, *rest = sections(study_of(*gpu_rows, *cpu_rows, *others))
    assert summary.lead == [
        "On 16 benchmarks in fp32, the fastest is Big GPU, CUDA: 10 times the speed of Some CPU, Numba, 8 threads. "
        "With transfers, the fastest is Some CPU, Numba, 8 threads: 4.0 times the speed of Big GPU, CUDA."
    ]
    (table,), (chart,), (note,) = summary.tables, summary.pictures, summary.notes
    assert [each[2:5] for each in table.rows] == [
        ["10 (7.7–13)", "0.25 (0.17–0.36)", "1,000 (981–1,020)"],
        ["1", "1", "100 (78–130)"],
    ]
    assert (chart.name, note.startswith("Not ranked, for not having passed all those cases: Big GPU, OpenCL.")) == (
        "summary",
        True,
    )
    assert [each.name for each in rest] == [
        *(each[0] for each in overview.tables[0].rows),
        "portability",
        "not-passed",
        "methods",
    ]


@pytest.mark.usefixtures("_undrawn")
def test_a_lead_within_the_uncertainty_is_not_claimed_and_a_failure_is_on_the_first_screen():
    summary = sections(study_of(row(1, CPU), row(1.1, CPU_CL), row(name="bonds", status="failed")))[0]
    assert summary.lead[0].count("none is clearly the fastest") == 2
    assert summary.notes[0].startswith("1 case failed")


def test_devices_are_ranked_on_cases_that_they_all_ran_and_never_on_an_inexact_one():
    cases = [row(time, device, name) for device, time in ((GPU, 1), (CPU, 4)) for name in ("greeks", "repo")]
    (standing,) = standings(
        study_of(*cases, row(100, name="bonds"), *(inexact(row(1e-6, GPU_CL, name)) for name in ("greeks", "repo")))
    )
    assert (standing.benchmarks, [standing.speed_up(each, KERNEL).value for each in standing.ranked]) == (
        ["repo", "greeks"],
        pytest.approx([4, 1]),
    )


def test_two_gpus_share_a_table_and_not_a_colour_and_the_methods_are_short():
    study = make_study(read_records([SUITE_2_RECORDS]))
    styles, cuda = (
        SeriesStyles(study.points),
        {point.setup: point for point in study.points if point.case.backend == "cuda"},
    )
    assert len({styles.of(point, study.points)["color"] for point in cuda.values()}) == len(cuda) == 2
    assert {"H100, CUDA", "H200, CUDA"} < set(next(summary_tables.overview_table(study).pages()).header)
    assert len(methods_paragraph(study).split()) < 200


def test_scores_from_two_suites_each_name_theirs():
    def titles(*records):
        table = summary_tables.standings_table(standings(make_study(read_records(records))))
        return {each[1] for each in table.rows}, "different suites don't compare" in table.caption

    new = saved("runs", *suite_rows())
    mixed = {"fp32, suite 2", "fp32, suite 3", "fp64, suite 2"}
    assert (titles(new), titles(new, SUITE_2_RECORDS / "h200.json.gz")) == (({"fp32"}, False), (mixed, True))


def test_a_lead_over_another_release_says_so():
    def answer(*paths):
        return standings(make_study(only(read_records(paths), ["cuda", "fp32"])))[0].answer

    h200 = SUITE_2_RECORDS / "h200.json.gz"
    assert answer(h200, FOLDER / "h100.json.gz").endswith(
        "may explain a lead: 0.2.0 for H100, CUDA; 0.1.0 for H200, CUDA. "
        "Only the earlier records' transfers include every path's outputs."
    )
    assert "release" not in answer(h200, SUITE_2_RECORDS / "h100.json.gz")


def test_two_devices_never_share_a_short_name():
    names = ["Intel Xeon, Numba", "Intel Xeon @ 2.60GHz, OpenCL", "NVIDIA H100 80GB HBM3, CUDA"]
    assert list(short_names(names).values()) == [*names[:2], "H100, CUDA"]


def test_portability_is_the_harmonic_mean_of_the_efficiencies():
    times = {GPU: (1, 1), GPU_CL: (1, 4), CPU: (100, 100), CPU_CL: (400, 400)}
    cases = [
        row(time, device, name)
        for device, own in times.items()
        for name, time in zip(("greeks", "repo"), own, strict=True)
    ]
    # Only one backend tried this, so it is no case against the other.
    table = summary_tables.portability_table(
        study_of(*cases, row(name="bonds"), row(device=GPU_CL, name="bonds", status="skipped"))
    )
    assert table.rows == [
        ["CUDA", "fp32", "", "100%", ""],
        ["OpenCL", "fp32", "33%", "50%", "25%"],
        ["Numba", "fp32", "", "", "100%"],
    ]
    table = summary_tables.portability_table(study_of(row(device=GPU_CL, name="bonds", status="failed")))
    assert table.rows[1] == ["OpenCL", "fp32", "0%", "0%", "25%"]


def test_a_backend_that_ran_other_cases_does_not_take_its_device_out_of_the_table():
    library = gpu("torch:cpu", CPU.name, type="cpu")
    cases = [row(1, CPU), row(4, CPU_CL), row(1, CPU, "greeks"), row(10, library, "greeks"), row(1, GPU)]
    table = summary_tables.portability_table(study_of(*cases))
    assert {each[0]: each[2:5] for each in table.rows} == {
        "OpenCL": ["25%"],
        "Numba": ["100%"],
        "PyTorch": ["10%"],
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


@pytest.mark.parametrize(("factor", "text"), [(1.01, "123 µs ±1.0%"), (2, "120 µs ×/÷2"), (9, "100 µs ×/÷9")])
def test_digits_follow_the_uncertainty(factor, text):
    assert with_margin(123.4e-6, (123.4e-6 / factor, 123.4e-6 * factor), seconds) == text


@pytest.mark.parametrize("fault", [{"status": "failed", "size": 5}, {"status": "error"}])
def test_a_setup_with_a_wrong_answer_or_a_crash_among_its_runs_is_not_ranked(fault):
    (standing,) = standings(
        study_of(row(1), row(**fault), row(2, GPU_CL), row(3, CPU), row(device=CPU, status="error", size=9))
    )
    assert [each.row.case.backend for each in standing.ranked] == ["opencl", "numba"]


def test_a_size_that_two_devices_ran_is_ranked_before_a_default_that_one_ran():
    (standing,) = standings(study_of(row(1), row(9, size=5_000_000), row(4, CPU)))
    assert standing.answer.startswith("On black-scholes at size 1k in fp32, the fastest is Big GPU, CUDA: 4.0 times")
