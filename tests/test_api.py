import inspect
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from pyarrow import csv, parquet

import finbench
from finbench.benchmarks import options
from support import SMALL, problem, saved_rows


def python(code):
    Path("script.py").write_text(code)
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)


def test_a_script_with_no_main_guard_prints_nothing_saves_nothing_and_loads_no_driver():
    result = python(
        "import sys, finbench\n"
        "(case,) = finbench.run('black-scholes', size=100).cases\n"
        "print(case.status, {'pyopencl', 'cuda.core', 'numba'} & set(sys.modules))\n"
    )
    assert (result.stdout, result.stderr) == ("passed set()\n", "")
    assert [path.name for path in Path().iterdir()] == ["script.py"]


@pytest.mark.slow
def test_every_benchmark_passes_on_every_device(device, precision):
    if precision not in device.precisions:
        pytest.skip(f"{device.name} has no {precision}")
    run = finbench.run("all", device=device.id, precision=precision, size=3001, params=SMALL)
    assert run.exit_code == 0
    for case in run.cases:
        assert (case.status, case.device_id, case.precision, case.checked) == ("passed", device.id, precision, 3001)
        assert 0 < max(case.kernel_min_s, case.kernel_ci_low_s) <= case.kernel_median_s <= case.kernel_ci_high_s
        assert case.samples == len(case.samples_s) >= 6
        assert case.end_to_end_s > case.download_s >= 0


def test_a_sweep_is_the_product_and_what_a_device_cannot_run_is_skipped():
    run = finbench.run(
        "monte-carlo",
        backend="numpy",
        precision=["fp32", "fp64"],
        size=[1, 50],
        params={"steps": [1, 2]},
        results="out",
    )
    assert [(case.precision, case.size, case.status) for case in run.cases] == 2 * [
        ("fp32", 1, "skipped"),
        ("fp32", 50, "skipped"),
        ("fp64", 1, "passed"),
        ("fp64", 50, "passed"),
    ]
    assert run.cases[2].standard_error is None
    assert [row["status"] for row in saved_rows("out")] == [case.status for case in run.cases]
    assert run.record.name == f"{run.run_id}.json"


def test_backends_draw_the_same_paths():
    run = finbench.run("monte-carlo", backend="all,numpy", precision="fp64", size=500, seed=2**63 + 5)
    estimates = [case.estimate for case in run.cases if case.status != "skipped"]
    assert len(estimates) >= 2
    assert estimates == pytest.approx([estimates[0]] * len(estimates), rel=1e-12)


def test_there_is_no_fallback():
    with pytest.raises(finbench.NoDeviceError, match="The devices here are"):
        finbench.run("black-scholes", device="no such card", results="out")
    with pytest.raises(finbench.NoDeviceError, match="--precision fp64"):
        finbench.run("black-scholes", backend="numpy", precision="fp32", results="out")
    assert not list(Path().iterdir())


def test_the_worker_is_reused_even_after_the_thread_that_started_it_ends():
    def workers():
        return {child.pid for child in psutil.Process().children()}

    thread = threading.Thread(target=finbench.run, args=["black-scholes"], kwargs={"backend": "numpy", "size": 9})
    thread.start()
    thread.join()
    before = workers()
    assert finbench.run("black-scholes", backend="numpy", size=9).exit_code == 0
    assert workers() == before != set()


@pytest.mark.parametrize("backend", ["numba", "opencl"])
def test_threads_limits_a_cpu(backend, pocl):
    device = pocl.id if backend == "opencl" else backend
    assert finbench.run("black-scholes", device=device, size=100, threads=1).cases[0].threads == 1


@pytest.mark.parametrize("name", ["out.csv", "deep/out.TSV", "out.parquet"])
def test_output_holds_the_inputs_then_the_outputs_and_reads_back_exactly(name, precision):
    finbench.run("black-scholes", backend="numba", precision=precision, size=300, seed=4, output=name)
    delimiter = csv.ParseOptions(delimiter="\t" if "TSV" in name else ",")
    table = parquet.read_table(name) if "parquet" in name else csv.read_csv(name, parse_options=delimiter)
    case = problem("black-scholes", precision, seed=4)
    book = options.generate(case, 0, 300)
    assert table.column_names == [*book, "price"]
    assert table["type"].to_pylist() == ["put" if is_put else "call" for is_put in book.pop("type")]
    for column, values in book.items():
        np.testing.assert_array_equal(np.array(table[column].to_pylist(), case.real), values.astype(case.real))
    assert [path.name for path in Path(name).parent.iterdir()] == [Path(name).name]


def test_output_never_replaces_collected_results():
    finbench.run("black-scholes", backend="numpy", size=2, csv="paper.csv")
    with pytest.raises(finbench.InputError, match="would replace"):
        finbench.run("black-scholes", backend="numpy", size=2, output="paper.csv")
    assert len(saved_rows(".")) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and HOME")
def test_paths_follow_a_tilde_and_a_link(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("link.csv").symlink_to("real.csv")
    finbench.run("black-scholes", backend="numpy", size=np.array(2), results="~/runs", output="link.csv")
    assert len(saved_rows("home/runs")) == 1
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text().count("\n") == 3


@pytest.mark.parametrize("arguments", [{"csv": "-"}, {"results": True}, {"csv": "x" * 300}, {"output": "a\0.csv"}])
def test_what_cannot_be_a_path_is_an_input_error(arguments):
    with pytest.raises(finbench.InputError, match=next(iter(arguments))):
        finbench.run("black-scholes", **arguments)


def test_output_shows_dates_as_dates_and_a_missing_value_as_an_empty_cell():
    finbench.run("repo", backend="numpy", size=5, params={"dataset": "financebench"}, output="repos/out.csv")
    row = saved_rows("repos")[0]
    assert (row["maturity"][:5], row["frequency"], row["day_count"], row["outcome"]) == ("2001-", "2", "30/360", "ok")
    finbench.run("implied-vol", backend="numpy", size=500, output="vols/out.csv")
    assert {(row["outcome"] == "ok", row["implied_volatility"] != "") for row in saved_rows("vols")} == {
        (True, True),
        (False, False),
    }


def test_runs_keywords_are_the_options_and_a_wrong_one_is_named():
    assert inspect.signature(finbench.run).parameters["validate"].default == "auto"
    with pytest.raises(TypeError, match=r"run\(\) got an unexpected keyword argument 'plugin'.*plugins"):
        finbench.run("black-scholes", plugin="mine.py")
