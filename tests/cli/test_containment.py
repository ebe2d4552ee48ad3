"""Drivers that misbehave, runs that are stopped, and disks that fill."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import BENCHMARKS, COUNTING, FINBENCH, SET_SMALL, TESTS, cli, failing, saved_details, saved_rows, simulated

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="these faults are staged with Linux's tools"),
]


@pytest.mark.parametrize(
    ("fault", "code", "status", "message"),
    [
        ("build", 4, "error", "this driver rejects the program"),
        ("resources", 4, "error", "OUT_OF_RESOURCES"),
        ("crash", 4, "error", "crashed with SIGSEGV"),
        ("hang", 4, "error", "Timed out"),
        ("idle", 1, "failed", "never written"),
        ("corrupt", 1, "failed", "1 of 20,000 checked is wrong"),
    ],
)
def test_a_faulty_driver_is_a_row_and_a_message(fault, code, status, message):
    line = f"run black-scholes --size 20k --output out.csv {'--timeout 3' if fault == 'hang' else ''}"
    result = cli(line, before=simulated("small-intel-gpu", "--fault", fault))
    (row,) = saved_rows()
    assert (result.returncode, row["status"], row["throughput"]) == (code, status, "")
    assert message in result.words
    assert message in row["reason"]
    assert [path.name for path in Path().iterdir()] == ["results"]


def test_the_sweep_goes_on_after_a_crash():
    line = "run black-scholes --backend opencl,numpy --size 100,200"
    assert cli(line, before=simulated("small-intel-gpu", "--fault", "crash")).returncode == 4
    assert [row["status"] for row in saved_rows()] == ["error", "error", "passed", "passed"]


def test_pocl_without_a_linker_names_the_fix(pocl, tmp_path):
    if not pocl.driver.startswith("3."):
        pytest.skip("only the PoCL wheel looks for ld on the PATH")
    result = cli(f"run black-scholes --device {pocl.id} --size 10", env={"PATH": "", "POCL_CACHE_DIR": str(tmp_path)})
    assert result.returncode == 4
    assert "apt install binutils" in result.words


@pytest.mark.toolchain
def test_flushed_denormals_still_pass(pocl):
    others = " ".join(name for name in BENCHMARKS if name not in ("libor", "autocallable"))
    for line in (
        f"{others} {SET_SMALL} --set volatility=9",
        "libor --set volatility=0.35 --set forward=0.2",
        "autocallable --set volatility=0.8 --set skew=0 --set smile=0 --set steps=36",
    ):
        flushing = {"PYOPENCL_BUILD_OPTIONS": "-cl-denorms-are-zero"}
        assert cli(f"run {line} --device {pocl.id} --size 2k", env=flushing).returncode == 0


def test_a_broken_pyopencl_leaves_the_other_backends_working():
    result = cli("run black-scholes --size 10", env=failing("pyopencl"))
    assert result.returncode == 0
    assert "pyopencl did not import" in result.words


def until(condition, what):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_stopping_a_hung_run_keeps_finished_cases_and_leaves_no_child(stop, code):
    before = simulated("small-intel-gpu", "--fault", "hang", "--log", "launches")
    command = [*before, *FINBENCH, "run", "black-scholes", "--backend", "numpy,opencl", "--size", "100"]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True)
    try:
        until(Path("launches").exists, "the second case never launched")
        children = psutil.Process(run.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
        output = run.communicate(timeout=60)[0]
    finally:
        run.kill()
    assert (run.returncode, len(children)) == (code, 2)
    until(lambda: all(map(has_ended, children)), "a child was left behind")
    assert [row["status"] for row in saved_rows()] == ["passed"]
    record = json.loads(next(Path("results").glob("*.json")).read_text())
    assert (len(record["benchmarks"]), *map(record["machine_info"].get, ("planned_cases", "cut_short"))) == (1, 2, True)
    assert "Traceback" not in output
    assert ("passed" in output) == (stop != signal.SIGKILL)


@pytest.mark.parametrize("flag", ["--results", "--csv", "--output"])
@pytest.mark.parametrize(("place", "code"), [("/proc/none/out.csv", 4), ("file/out.csv", 2)])
def test_a_destination_that_cannot_be_written_is_found_before_the_run(flag, place, code):
    Path("file").touch()
    result = cli(f"run black-scholes {flag} {place}")
    assert (result.returncode, result.stdout) == (code, "")
    assert f"Can't write to {place}" in result.words


def with_files_limited_to(size):
    """Writes past this size fail, as they do on a full disk."""
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    # Python may keep a .pyc that the limit had cut short, and fail on it from then on.
    limit += "; os.environ['PYTHONDONTWRITEBYTECODE'] = '1'"
    return [sys.executable, "-c", f"import os, resource, sys; {limit}; os.execv(sys.argv[1], sys.argv[1:])"]


def test_a_full_disk_does_not_lose_the_printed_result_or_leave_half_a_file(tmp_path):
    line = "run black-scholes --backend numba --size 10,20 --csv all/all.csv"
    result = cli(line, before=with_files_limited_to(1200), env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
    assert (result.returncode, result.stdout.count(" passed ")) == (4, 2)
    assert "Can't write to results" in result.words
    assert [path.suffix for path in Path("results").iterdir()] == [".csv"]
    for folder in ("results", "all"):
        assert [(row["size"], row["energy_j_per_item"]) for row in saved_rows(folder)] == [("10", "")]


def test_an_output_that_does_not_fit_leaves_the_old_one():
    Path("out.csv").write_text("old")
    result = cli(
        "run black-scholes --backend numpy --size 10k --output out.csv --force", before=with_files_limited_to(50_000)
    )
    assert (result.returncode, Path("out.csv").read_text()) == (4, "old")
    assert "Can't write to out.csv" in result.words
    assert saved_rows()[0]["status"] == "passed"


@pytest.mark.parametrize(
    ("redirect", "code"), [("| true", 0), ("2>&1 | true", 0), ("2>/dev/full", 0), (">/dev/full", 4)]
)
def test_a_stream_that_cannot_be_written_does_not_stop_the_run(redirect, code):
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" {redirect}', "-"]
    result = cli("run black-scholes --backend numpy --size 10", before=shell)
    assert (result.returncode, saved_rows()[0]["status"]) == (code, "passed")


def test_corrupt_reads_fail_a_case_even_where_the_sample_misses_them():
    script = (
        "from finbench import devices; import support\n"
        "from finbench.engine import references; from finbench.jobs import case\n"
        "from finbench.jobs.run import measure\n"
        "references.REFERENCE_BUDGET_S = 1e-6\n"
        "print(measure.measure(case.Case(support.problem('black-scholes', size=20_000), devices()[0])).reason)"
    )
    command = [*simulated("small-intel-gpu", "--fault", "corrupt"), sys.executable, "-c", script]
    assert "known pattern" in subprocess.run(command, cwd=TESTS, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("closing", "flags", "code"), [(">&-", "", 0), ("2>&-", "", 0), ("<&- >&- 2>&-", "", 0), (">&-", "--csv -", 4)]
)
def test_a_closed_stream_loses_no_result(closing, flags, code):
    result = cli(f"run black-scholes --backend numpy --size 10 {flags}", before=["bash", "-c", f'"$@" {closing}', "-"])
    assert (result.returncode, saved_rows()[0]["status"]) == (code, "passed")


def test_python_with_no_standard_streams_can_run_a_case():
    script = "import finbench; finbench.run('black-scholes', backend='numpy', size=10, results='results')"
    subprocess.run(["bash", "-c", '"$@" <&- >&- 2>&-', "-", sys.executable, "-c", script], check=True)
    assert saved_rows()[0]["status"] == "passed"


@pytest.mark.parametrize("trouble", ["raise MemoryError", "__import__('os').abort()"])
def test_a_case_is_kept_though_measuring_the_devices_limits_fails(trouble):
    sabotage = f"import finbench.engine.limits as limits\ndef fail(*_): {trouble}\nlimits._copy_bytes_s = fail\n"
    Path("plugin.py").write_text(COUNTING.read_text() + sabotage)
    result = cli("run black-scholes --backend numba --size 500k --plugin plugin.py")
    (row,) = saved_rows()
    assert (result.returncode, row["status"], row["share_of_limit"]) == (0, "passed", "")
    assert "warning: The limits of numba could not be measured" in result.words


def test_a_busy_machine_is_recorded_and_warned_of():
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        core = {min(os.sched_getaffinity(0))}
        for hog in hogs:
            os.sched_setaffinity(hog.pid, core)
        result = cli("run black-scholes --backend numpy --size 200k", before=["taskset", "-c", str(*core)])
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    (details,) = saved_details()
    assert (details["busy"], details["other_load"] > 0.4) == (True, True)
    assert "warning: The machine was busy in 1 of 1 cases" in result.words
