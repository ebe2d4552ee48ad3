"""Benchmarks from outside finbench, and with them all that the engine can carry."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import finbench
from finbench.benchmarks.registry import registry
from finbench.engine import memory
from finbench.hardware.host import usable_cores
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.spec import Problem
from support import COUNTING, ROOT, SHARES, cli, quick_build, rows_of, saved_details, saved_rows, simulated

DIGITAL = ROOT / "examples/plugin/finbench_digital/__init__.py"


def plugin_problem(file, name, size, **params):
    benchmark = registry([file]).find(name)
    return Problem(benchmark, "fp32", size, {**benchmark.defaults, **params}, 0)


@pytest.mark.slow
def test_two_kernels_a_table_and_a_vector_output_that_depends_on_all_items(device, precision):
    (case,) = finbench.run("shares", plugins=SHARES, device=device.id, precision=precision, output="all.parquet").cases
    assert (case.status, case.reason, case.checked, case.kernel_source) == ("passed", None, 100_003, "plugin")
    table = parquet.read_table("all.parquet").to_pydict()
    assert list(table) == ["size", "share_0", "share_1", "share_2"]
    np.testing.assert_allclose(table["share_1"], np.array(table["size"]) / sum(table["size"]) / 2, rtol=1e-5)
    assert list(case.estimates) == ["share_0", "share_1", "share_2", "total"]
    assert case.estimates["share_2"]["value"] == pytest.approx(1 / 3 / 100_003, rel=1e-5)
    assert case.estimates["total"] == {"value": pytest.approx(sum(table["size"]), rel=1e-5), "standard_error": None}
    assert {"value": case.estimate, "standard_error": case.standard_error} == case.estimates["share_0"]


@pytest.mark.slow
def test_the_table_has_the_leading_estimates_and_the_record_all_and_needs_no_plugin_to_be_read():
    result = cli("run shares --backend numpy --size 1000 --set scenarios=80 --plugin", SHARES)
    assert "Estimates from 1k positions, with 75 more in the record: share_0 0.0010000" in result.words
    assert len(saved_details()[0]["estimates"]) == 81
    assert cli("compare results results").returncode == cli("report results --out report").returncode == 0
    assert "shares (scenarios=80)" in Path("report/report.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "", None),
        ("item_index(turn) < count ?", "1 ?", "share["),
        ("*total = sum", "*total = sum + 1", "The aggregate total is"),
        ("* group_index() + k));", "* group_index() + scenarios - 1 - k));", "mean of its own outputs, for share_"),
    ],
)
@pytest.mark.slow
def test_source_and_kernel_work_with_several_kernels(text_device, old, new, message):
    text = cli(f"source shares --backend {text_device.backend} --plugin", SHARES).stdout
    Path("mine").write_text(text.replace(old, new) if old else text)
    where = {"device": text_device.id, "build_options": quick_build(text_device)}
    (case,) = finbench.run("shares", plugins=[SHARES], kernel="mine", size=1001, **where).cases
    assert (case.status, case.kernel_source) == ("failed" if message else "passed", "file")
    assert not message or message in case.reason


def test_an_edit_must_keep_every_kernel():
    Path("mine").write_text(cli("source shares --backend cuda --plugin", SHARES).stdout.replace("L divide", "L other"))
    with pytest.raises(finbench.InputError, match="no kernel named divide"):
        finbench.run("shares", plugins=SHARES, kernel="mine")


def test_what_cannot_be_split_and_does_not_fit_is_refused_with_the_figures():
    result = cli("run shares --size 1e9 --set scenarios=80 --backend numpy --plugin", SHARES)
    assert result.returncode == 3
    assert "can't be split, and one launch of 1,000,000,000 positions needs" in result.words


@pytest.mark.slow
def test_tune_tries_an_implementations_own_values(text_device):
    result = cli(f"tune shares --device {text_device.id} --size 1000 --verbose --plugin", SHARES)
    assert result.returncode == 0
    assert ("stride=1" in result.stderr, "stride=2" in result.stderr) == (True, True)


def test_rows_that_depend_on_one_another_are_priced_together(monkeypatch):
    monkeypatch.setattr("finbench.tables.arrays._MOST_BATCH_ROWS", 2)
    got = finbench.price("shares", size=["1", "3", "bad", "4", "2"], skip_invalid=True, plugins=SHARES, backend="numpy")
    np.testing.assert_allclose(got["share"][:, 1], [0.05, 0.15, np.nan, 0.2, 0.1])
    Path("book.csv").write_text("size\n1\n3\n")
    rows = rows_of(cli("price shares book.csv --backend numpy --plugin", SHARES).stdout)
    assert [row["share_0"] for row in rows] == ["0.25", "0.75"]


def test_a_span_of_many_steps_runs_them_in_order(text_device):
    with Case(plugin_problem(COUNTING, "counting", 10, turns=1500), text_device).executor().load(0, 10) as chunk:
        chunk.upload()
        assert min(chunk.time_launch() for _ in range(2)) > 0
        assert chunk.verify().failure is None
        assert chunk.outputs["pair"][9].tolist() == [9, 1500 * 1499 / 2]


def test_aggregates_from_each_chunk_make_one_estimate(text_device, monkeypatch):
    monkeypatch.setattr(memory, "MOST_ITEMS", 256)
    outcome = measure(Case(plugin_problem(COUNTING, "top", 1100), text_device))
    assert (outcome.status, outcome.info.chunks, outcome.columns["estimate"]) == ("passed", 5, 999)


def test_a_backend_with_no_implementation_is_a_skipped_row(pocl):
    run = finbench.run("counting", plugins=COUNTING, platform="cpu", backend="opencl,numba", size=10)
    assert [(case.backend, case.status) for case in run.cases] == [("opencl", "passed"), ("numba", "skipped")]
    assert "for Numba. These backends have one: cuda, opencl, openmp, sycl, hip, numpy." in run.cases[1].reason
    assert run.exit_code == 0


@pytest.mark.slow
def test_a_sweep_computes_each_reference_once_and_on_every_core(pocl):
    plugin = shutil.copy(COUNTING, ".")
    settings = {"platform": "cpu", "backend": "opencl", "size": 20_000, "params": {"log": 1}, "repeat": 3}
    assert {case.checked for case in finbench.run("counting", plugins=plugin, **settings).cases} == {20_000}
    calls = [line.split() for line in Path("reference.log").read_text().splitlines()]
    assert sum(int(count) for _, count in calls) == 20_000
    assert len({process for process, _ in calls}) == min(usable_cores(), 5)


@pytest.mark.slow
def test_an_added_implementation_runs_beside_the_built_in_one_and_stays_apart(pocl):
    assert cli(f"run black-scholes --device {pocl.id} --size 100 --plugin", COUNTING).returncode == 0
    assert [(case["implementation"], case["kernel_source"]) for case in saved_details()] == [
        ("default", "builtin"),
        ("second", "plugin"),
    ]
    assert f"{pocl.id} second fp32" in cli("compare results results").words
    (only,) = finbench.run("black-scholes", device=pocl.id, size=100, plugins=COUNTING, implementation="second").cases
    assert only.implementation == "second"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
        ("import sys; print('bye'); sys.exit(1)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        ("nothing = 1", "It offers no Benchmark"),
        ("import dataclasses, finbench.benchmarks as b; B = dataclasses.replace(b.BONDS)", "already a benchmark"),
        ("from finbench.spec import KernelText; K = KernelText(of='bond', name='x', source='')", "Did you mean bonds"),
    ],
)
def test_a_plugin_that_fails_to_load_is_a_warning_that_names_it(text, cause):
    Path("mine.py").write_text(text)
    warning, *_ = finbench.run("black-scholes", backend="numpy", size=5, plugins="mine.py").warnings
    assert ("mine.py" in warning, cause in warning) == (True, True)
    with pytest.raises(finbench.InputError, match=r"(?s)Unknown benchmark.*mine\.py failed to load"):
        finbench.run("mine", plugins="mine.py")


def test_a_plugin_is_only_for_the_call_that_names_it_and_an_edit_is_seen():
    Path("mine.py").write_text(COUNTING.read_text())
    assert finbench.run("counting", plugins="mine.py", backend="numpy", size=5).cases[0].params == "log=0;turns=3"
    Path("mine.py").write_text(COUNTING.read_text().replace('"turns", 3', '"turns", 4'))
    assert finbench.run("counting", plugins="mine.py", backend="numpy", size=5).cases[0].params == "log=0;turns=4"
    with pytest.raises(finbench.InputError, match="Unknown benchmark"):
        finbench.run("counting")
    with pytest.raises(finbench.InputError, match="Can't read the plugin"):
        finbench.run("counting", plugins="gone.py")


def test_an_installed_package_is_found_by_its_entry_point_and_a_broken_one_is_named():
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[finbench.benchmarks]\na = counting\nb = absent:X\n")
    shutil.copy(COUNTING, "site")
    site = {"PYTHONPATH": os.pathsep.join(filter(None, [str(Path("site").absolute()), os.environ.get("PYTHONPATH")]))}
    result = cli("run counting --backend numpy --size 5", env=site)
    assert (result.returncode, saved_rows()[0]["kernel_source"]) == (0, "plugin")
    assert "warning: The plugin b (absent:X) failed to load" in result.words


def test_the_example_passes_and_gives_the_published_value(device, precision):
    # Haug, The Complete Guide to Option Pricing Formulas (2007): a put that pays 10 is worth 2.6710.
    terms = {"type": "put", "spot": 100, "strike": 80, "expiry": 0.75, "rate": 0.06, "dividend": 0.06}
    settings = {"plugins": DIGITAL, "device": device.id, "precision": precision}
    assert finbench.price("digital", **terms, volatility=0.35, **settings)["price"] == pytest.approx(0.26710, abs=1e-5)
    assert finbench.run("digital", size=20_003, **settings).cases[0].status == "passed"


@pytest.mark.parametrize("command", ["price", "tune"])
@pytest.mark.slow
def test_a_corrupting_device_gives_no_price_and_no_shape_even_where_the_sample_misses_it(command):
    # So slow a reference is computed for only a few items.
    shutil.copy(DIGITAL.with_name("digital.h"), ".")
    Path("slow.py").write_text(DIGITAL.read_text().replace("200e-9", "1"))
    Path("book.csv").write_text("type,spot,strike,expiry,rate,volatility\n" + "call,42,40,1,0.04,0.3\n" * 5000)
    line = {"price": "price digital book.csv -o out.csv", "tune": "tune digital --size 5000"}[command]
    result = cli(f"{line} --precision fp32 --plugin slow.py", before=simulated("small-intel-gpu", "--fault", "corrupt"))
    assert result.returncode == 1
    assert "a known pattern came back altered" in result.words
    assert not Path("out.csv").exists()
    assert not Path("tuning").exists()


def test_pytest_sees_a_plugin():
    Path("test_it.py").write_text("def test_it(finbench_run): finbench_run('counting', 'numpy', size=5)")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "--finbench-plugin", COUNTING, "--benchmark-json", "out.json"]
    assert os.spawnve(os.P_WAIT, sys.executable, list(map(str, command)), environment) == 0
    assert json.loads(Path("out.json").read_text())["benchmarks"][0]["extra_info"]["benchmark"] == "counting"
