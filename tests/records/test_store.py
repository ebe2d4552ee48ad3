import dataclasses
import json
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from pytest_benchmark.stats import Stats

from finbench.errors import InputError
from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.rows import make_row
from finbench.records import csv_file
from finbench.records.info import CaseInfo
from finbench.records.store import Store
from support import gpu, problem, rows_of, saved_rows

HEADER = """schema_version run_id timestamp label finbench_version benchmark precision size params seed input_hash
kernel_hash kernel_source repeat backend device_id device_name device_type vendor platform driver threads ranks scaling
status reason checked max_abs_error error_ratio samples kernel_median_s kernel_ci_low_s kernel_ci_high_s kernel_min_s
noise compile_s upload_s download_s end_to_end_s throughput throughput_unit bandwidth_bytes_s estimate standard_error
share_of_limit energy_j_per_item"""
SAMPLES = (0.0021, 0.002, 0.0019, 0.002, 0.0022, 0.0018, 0.002, 0.009, 0.002)
CASE = Case(problem("monte-carlo"), gpu("cuda:0"))
PASSED = make_row("run", "", CASE, Outcome("passed", samples_s=SAMPLES, info=CaseInfo(timer="device events")))
FAILED = make_row("run", "", CASE, Outcome("failed", "a NaN", {"error_ratio": math.inf}))


def save(*cases, folder="results", shared=None):
    store = Store(folder, shared, ["finbench", "run"])
    store.save(cases, [CASE.device])
    return store


def test_the_csv_has_the_published_columns_and_si_values():
    save(PASSED, FAILED)
    passed, failed = saved_rows()
    assert list(passed)[:46] == HEADER.split()
    assert passed["params"] == (
        "dividend=0;expiry=1;payoff=european;rate=0.06;spot=30;steps=250;strike=40;type=put;volatility=0.2"
    )
    figures = [float(passed[name]) for name in ("kernel_median_s", "throughput", "bandwidth_bytes_s", "noise")]
    assert figures == pytest.approx([0.002, 1000 * 250 / 0.002, 1000 * 4 / 0.002, 0.0036 / 0.002])
    assert (passed["throughput_unit"], failed["throughput"], failed["error_ratio"]) == ("steps/s", "", "inf")


def test_the_json_is_strict_and_keeps_untimed_cases_apart():
    record = json.loads(save(PASSED, FAILED).record.read_text(), parse_constant=pytest.fail)
    (timed,), (untimed,) = record["benchmarks"], record["untimed"]
    assert timed["stats"]["data"] == list(SAMPLES)
    assert timed["extra_info"]["noisy"]
    assert (untimed["extra_info"]["reason"], float(untimed["extra_info"]["error_ratio"])) == ("a NaN", math.inf)
    assert set(HEADER.split()) <= set(timed["extra_info"])


def test_pytest_benchmark_reads_the_json_and_would_have_written_the_same_statistics():
    paths = [save(PASSED, FAILED).record for _ in range(2)]
    command = [sys.executable, "-m", "pytest_benchmark", "compare", *paths]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("monte-carlo[cuda:0") == 2
    theirs = Stats()
    for sample in SAMPLES:
        theirs.update(sample)
    ours = json.loads(paths[0].read_text())["benchmarks"][0]["stats"]
    assert set(theirs.as_dict()) <= set(ours)
    for name in ("min", "max", "mean", "stddev", "median", "q1", "q3", "ops", "total", "rounds", "outliers"):
        assert ours[name] == pytest.approx(getattr(theirs, name)), name


def test_runs_in_the_same_second_keep_their_own_records():
    assert len({save(PASSED).record for _ in range(20)}) == 20
    assert len(list(Path("results").iterdir())) == 40


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("-O3", "'-O3"),
        (" @x", "' @x"),
        ('a,"b"\nc', 'a,"b"\nc'),
        ("a\rb", "a\rb"),
        ("größe", "größe"),
    ],
)
def test_a_label_stays_text(label, cell):
    store = save(dataclasses.replace(PASSED, label=label))
    assert rows_of(store.record.with_suffix(".csv").read_bytes().decode())[0]["label"] == cell
    assert json.loads(store.record.read_text())["benchmarks"][0]["extra_info"]["label"] == label


def test_many_runs_append_to_one_csv_at_once():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: save(*[PASSED] * 10, folder=None, shared="all/all.csv"), range(16)))
    assert [row["status"] for row in saved_rows("all")] == ["passed"] * 160


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "".join(f"{'mine' if n == 0 else ''},{line}\n" for n, line in enumerate(text.splitlines())),
    ],
    ids=["by a spreadsheet", "without its last line end", "with an added column"],
)
def test_rows_go_under_the_files_own_header(resave):
    Path("all.csv").write_bytes(resave(csv_file.HEADER + csv_file.csv_row(FAILED)).encode())
    save(PASSED, folder=None, shared="all.csv")
    assert [row["status"] for row in rows_of(Path("all.csv").read_text("utf-8-sig"))] == ["failed", "passed"]


@pytest.mark.parametrize("content", [b"name,price\nx,1\n", b"\x00\xff\xfe", b"\n", csv_file.HEADER.encode("utf-16")])
def test_a_foreign_csv_is_refused_and_left_alone(content):
    Path("mine.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.csv isn't a finbench CSV"):
        Store("results", "mine.csv", None)
    assert Path("mine.csv").read_bytes() == content
    assert [path.name for path in Path().iterdir()] == ["mine.csv"]


def cases_in(store):
    record = json.loads(store.record.read_text())
    return len(record["benchmarks"]) + len(record["untimed"]), record["machine_info"]["cut_short"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes written")
def test_a_long_sweep_is_always_whole_and_is_rewritten_at_most_once_a_second():
    def written():
        return psutil.Process().io_counters().write_chars

    store, cases, before, start = Store("results", None, None), [], written(), time.monotonic()
    for number in range(200):
        cases.append(FAILED if number % 3 else PASSED)
        store.save(tuple(cases), [CASE.device], planned=200)
        count, is_cut_short = cases_in(store)
        assert (1 <= count <= number + 1, is_cut_short) == (True, count < 200)
        assert len(saved_rows()) == number + 1
    store.flush()
    assert cases_in(store) == (200, False)
    assert len(json.loads(store.record.read_text())["benchmarks"]) == 67
    assert written() - before < (time.monotonic() - start + 2) * store.record.stat().st_size


def test_a_finished_case_reaches_the_json_while_a_long_one_runs(monkeypatch):
    # The clock stands still, so no rewrite falls due and only the timer can write the second case.
    monkeypatch.setattr("finbench.records.store.time", SimpleNamespace(monotonic=lambda: 100.0))
    store = Store("results", None, None)
    store.save([PASSED], [CASE.device], planned=3)
    store.save([PASSED, FAILED], [CASE.device], planned=3)
    start = time.monotonic()
    while cases_in(store) == (1, True) and time.monotonic() < start + 10:
        time.sleep(0.05)
    assert (cases_in(store), 0.5 < time.monotonic() - start < 5) == ((2, True), True)
