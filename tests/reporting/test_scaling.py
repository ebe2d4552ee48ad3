from pathlib import Path

import pytest

from finbench.records.comparison import compare
from finbench.records.reading import read_records
from finbench.reporting.figures import sweeps
from finbench.reporting.figures.styles import SeriesStyles
from finbench.reporting.report import write_report
from finbench.reporting.scaling import lines_of
from finbench.reporting.study import make_study
from made_up import CPU, row, saved, with_info


def on(ranks, seconds, scaling="strong", size=1000, shared=False):
    case = row(seconds, size=size, fields={"ranks": ranks, "scaling": scaling, "wall_s": 2 * seconds})
    return with_info(case, shared=shared)


def test_the_report_draws_speed_up_and_efficiency_for_both_kinds_of_scaling():
    for case in (row(8e-3), on(2, 4e-3), on(4, 2.5e-3, shared=True), on(4, 10e-3, "weak", 4000)):
        saved("results", case)
    study = make_study(read_records(["results"]))
    found = {
        line.name: [value for step in line.steps for value in (step.ranks, step.speed_up.value, step.efficiency.value)]
        for line in lines_of(study.points)
    }
    assert found == {
        "Big GPU, CUDA, strong, 1k": pytest.approx([1, 1, 1, 2, 2, 1, 4, 1.6, 0.4]),
        "Big GPU, CUDA, weak, 1k a rank": pytest.approx([1, 1, 1, 4, 3.2, 0.8]),
    }
    write_report(study, Path("report"))
    text = Path("report/report.md").read_text(encoding="utf-8")
    assert "| 4‡ | 2.50 ms | 5.00 ms | 1.6 | 40% |" in text
    assert "mpirun -n 4 finbench run black-scholes" in text
    assert Path("report/figures/scaling-black-scholes.png").stat().st_size > 10_000


def test_cpu_ranks_that_divide_the_same_cores_are_expected_to_be_no_faster():
    for ranks, threads in ((1, 8), (2, 4)):
        saved("results", row(device=CPU, fields={"ranks": ranks, "threads": threads, "scaling": "strong"}))
    ((_, step),) = (line.steps for line in lines_of(make_study(read_records(["results"])).points))
    assert (step.ideal, step.efficiency.value) == (1, 1)


def test_compare_keeps_rank_counts_apart():
    comparison = compare([on(1, 8e-3), on(2, 4e-3)], [on(2, 4e-3), on(4, 2e-3)], 0.05)
    assert [(pair.new[0].ranks, pair.verdict) for pair in comparison.pairs] == [(2, "same")]
    assert (comparison.only_old[0][0].ranks, comparison.only_new[0][0].ranks) == (1, 4)


def test_the_figure_shows_a_few_of_many_lines():
    saved("results", *(on(ranks, 1e-3 / ranks, size=1000 + n) for n in range(12) for ranks in (1, 2)))
    points = make_study(read_records(["results"])).points
    (drawn,) = sweeps.scaling("", points, SeriesStyles(points))
    assert len(drawn.figure.axes[0].containers) == 10
    assert "Only 10 of 12 lines are drawn" in drawn.caption
