"""Latency and sustained runs in a report."""

import pytest

import finbench
from finbench.records.reading import read_records
from finbench.records.suite import FOLDER, newest_suite
from finbench.reporting import figures
from finbench.reporting.caveats import record_caveats
from finbench.reporting.latency import crossovers
from finbench.reporting.report import sections
from finbench.reporting.study import make_study
from finbench.reporting.summary_tables import overview_table
from made_up import CPU, GPU, row, saved, with_info

SIZES = (1, 100, 10_000)


def requests(device, latency_of):
    info = {"count": 20_000, "route": "in place", "slowest_s": 1, "empty_s": 4e-6}
    columns = ({"latency_p50_s": latency_of(size), "latency_p99_s": 2 * latency_of(size)} for size in SIZES)
    return [
        with_info(row(device=device, size=n, fields=own), requests=info) for n, own in zip(SIZES, columns, strict=True)
    ]


def study_of(*cases):
    return make_study(read_records([saved("runs", *cases)]))


@pytest.mark.parametrize(
    ("gpu_s", "verdict"),
    [
        (3e-5, "overtakes Some CPU, Numba at about 3,000 options."),
        (1e-9, "is ahead of Some CPU, Numba from 1 to 10,000 options."),
        (1e-3, "has not overtaken Some CPU, Numba at 10,000 options."),
    ],
)
def test_the_crossover_lies_between_the_sizes_that_were_run(gpu_s, verdict):
    (found,) = crossovers(study_of(*requests(GPU, lambda _: gpu_s), *requests(CPU, lambda size: 1e-8 * size)).points)
    assert found.sentence == f"In fp32, Big GPU, CUDA {verdict}"


def test_the_report_has_both_figures_and_the_latencies_table(monkeypatch):
    monkeypatch.setattr(figures, "KINDS", {kind: figures.KINDS[kind] for kind in ("latency", "sustained")})
    trace = [{"end_s": n, "launch_s": 1e-3, "power_w": 700, "throttled": ["power cap"] * (n > 2)} for n in range(1, 5)]
    hot = with_info(
        row(size=10**6, fields={"sustained_s": 1e-3}),
        sustained={"seconds": 4, "launches": 9, "drift": 0, "trace": trace},
    )
    section = sections(study_of(hot, *requests(GPU, lambda _: 3e-5), *requests(CPU, lambda size: 1e-8 * size)))[-2]
    latency, sustained = (picture.caption for picture in section.pictures)
    assert ("at about 3,000 options" in latency, "throttled: power cap" in sustained) == (True, True)
    assert section.tables[2].rows[0] == ["Big GPU, CUDA", "fp32", "1", "30.0 µs", "60.0 µs", "", "4.00 µs", "in place"]
    assert section.tables[1].rows == [["Big GPU, CUDA", "fp32", "1M", "1.00 ms"]]


def test_the_summary_says_where_the_gpu_overtakes_on_single_requests(monkeypatch):
    monkeypatch.setattr(figures, "KINDS", {})
    summary, *_ = sections(study_of(*requests(GPU, lambda _: 3e-5), *requests(CPU, lambda size: 1e-8 * size)))
    assert summary.lead[-1].endswith("route. In fp32, Big GPU, CUDA overtakes Some CPU, Numba at about 3,000 options.")


def test_throttling_under_load_is_counted_from_the_traces_and_apart_from_the_bursts():
    bursts, load, _ = record_caveats(read_records([FOLDER / "h100-large.json.gz"]))
    assert "during 7 of 32 timed cases" in bursts
    assert load.startswith("Under a sustained load, clocks were throttled (power cap) in 12 of 32 cases")


def test_the_large_class_is_not_marked_as_outside_the_suite():
    table = overview_table(make_study(read_records([FOLDER / "h100-large.json.gz"])))
    assert {each[0] for each in table.rows} == set(newest_suite("large").cases)


@pytest.mark.parametrize(("metric", "column"), [("sustained", "sustained_s"), ("latency", "latency_p50_s")])
def test_times_in_service_are_compared_when_asked_for_and_pointed_to_otherwise(metric, column):
    old, new = (finbench.Run("run", (row(fields={column: time}),)) for time in (1e-3, 2e-3))
    plain, asked = finbench.compare(old, new), finbench.compare(old, new, metric=metric)
    assert (plain.exit_code, plain.warnings) == (
        0,
        (f"Both sides also have {metric} times, which `--metric {metric}` compares.",),
    )
    assert [(pair.ratio, pair.verdict) for pair in asked.pairs] == [(pytest.approx(2), "slower")]
    assert asked.warnings == ()
    assert [pair.verdict for pair in finbench.compare(old, finbench.Run("run", (row(),)), metric=metric).pairs] == [
        "not timed"
    ]
