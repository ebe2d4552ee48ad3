"""Real jobs, under mpirun."""

import importlib.util
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import finbench
from finbench.hardware.host import usable_cores
from support import BENCHMARKS, COUNTING, FINBENCH, SHARES, cli, failing, missing, saved_rows, simulated, small

pytestmark = pytest.mark.toolchain
SMALL = "run black-scholes --mpi --platform amd --size 40k"


@pytest.fixture(autouse=True)
def _open_mpi_settings(monkeypatch):
    for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"):
        monkeypatch.setenv(f"OMPI_{name}", "1")
    monkeypatch.setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
    # mpirun's own look at OpenCL can cut OCL_ICD_FILENAMES short for the ranks.
    monkeypatch.setenv("HWLOC_COMPONENTS", "-opencl")


def mpirun(ranks):
    if not shutil.which("mpirun") or not importlib.util.find_spec("mpi4py"):
        missing("MPI tests need mpirun and mpi4py")
    return ["mpirun", "-n", str(ranks)]


def two_ranks(line, first, second):
    """Each on a machine of its own."""
    return cli(line, before=[*mpirun(1), *first, *FINBENCH, *line.split(), ":", "-n", "1", *second])


def entry(folder="results"):
    (path,) = Path(folder).glob("*.json")
    (found,) = json.loads(path.read_text())["benchmarks"]
    return found


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_any_number_of_ranks_gives_one_processs_answers(device, ranks):
    if device.type == "cpu" and (device.backend == "opencl") != (ranks == 2):
        pytest.skip("On a CPU, two ranks are tried through OpenCL, and one and three through Numba.")
    settings = {"device": device.id, "size": 20_003, "params": {"steps": 20}, "output": "alone.csv"}
    line = f"run monte-carlo --mpi --device {device.id} --size 20003 --set steps=20 --output ranks.csv"
    result = cli(line, before=mpirun(ranks))
    assert result.returncode == 0, result.stderr
    (alone,) = finbench.run("monte-carlo", **settings).cases
    assert entry()["extra_info"]["device_name"] == device.name
    assert Path("ranks.csv").read_text() == Path("alone.csv").read_text()
    assert result.stdout.count("Estimate from") == 1

    row, samples = entry()["extra_info"], entry()["stats"]["data"]
    assert (row["ranks"], row["scaling"], row["size"], row["checked"]) == (ranks, "strong", 20_003, 20_003)
    assert (row["estimate"], row["standard_error"]) == pytest.approx((alone.estimate, alone.standard_error), rel=1e-6)
    assert row["input_hash"] == alone.input_hash
    spans = {1: [(0, 20_003)], 2: [(0, 10_002), (10_002, 10_001)], 3: [(0, 6668), (6668, 6668), (13_336, 6667)]}
    assert [(rank["first_item"], rank["items"]) for rank in row["per_rank"]] == spans[ranks]
    assert samples == [max(times) for times in zip(*(rank["samples_s"] for rank in row["per_rank"]), strict=True)]
    assert row["wall_s"] > 0

    must_share = ranks > (usable_cores() if device.type == "cpu" else 1)
    assert (row["shared"], "show contention" in result.words) == (must_share, must_share)
    if device.type == "cpu" and not must_share:
        assert row["threads"] * ranks <= usable_cores()


def test_the_ranks_replace_a_users_file_only_by_force():
    Path("mine.csv").write_text("mine")
    line = "run black-scholes --mpi --backend numpy --size 200k --output mine.csv"
    assert (cli(line, before=mpirun(2)).returncode, Path("mine.csv").read_text()) == (2, "mine")
    assert cli(f"{line} --force", before=mpirun(2)).returncode == 0
    assert len(Path("mine.csv").read_text().splitlines()) == 200_001
    assert sorted(path.name for path in Path().iterdir()) == ["mine.csv", "results"]


def assert_same_as_alone(path, benchmark, backend, real):
    """To the bit, unless BLAS did the products: on AVX2 it rounds a row by its place in the matrix."""
    if benchmark != "value-at-risk" or backend not in ("numba", "numpy"):
        assert Path(path).read_text() == Path("alone.csv").read_text()
        return
    ours, alone = (np.loadtxt(each, delimiter=",", skiprows=1) for each in (path, "alone.csv"))
    np.testing.assert_allclose(ours, alone, rtol=0, atol=8 * np.finfo(real).eps * np.abs(alone).max(), strict=True)


def test_every_benchmark_scales_weakly_from_python_with_the_same_answers():
    def runs(**more):
        names = [name for name, benchmark in BENCHMARKS.items() if benchmark.splittable]
        return [{"benchmarks": name, "backend": "numpy", "params": small(name), **more} for name in names]

    script = (
        "import finbench\n"
        f"for settings in {runs(size=7, mpi=True, scaling='weak')!r}:\n"
        "    run = finbench.run(**settings, output=settings['benchmarks'] + '.csv')\n"
        "    assert (run.exit_code, run.cases[0].size, run.cases[0].scaling) == (0, 14, 'weak')\n"
    )
    subprocess.run([*mpirun(2), sys.executable, "-c", script], check=True, timeout=240)
    for settings in runs(size=14):
        finbench.run(**settings, output="alone.csv")
        assert_same_as_alone(f"{settings['benchmarks']}.csv", settings["benchmarks"], "numpy", np.float64)


def test_ranks_share_hestons_scenarios_and_give_one_processs_greeks(device):
    line = f"run heston-greeks --device {device.id} --size 1500 --set steps=6 --set assets=2"
    # The first run fills Numba's cache. Code that was just compiled can round differently from code loaded from there.
    for folder in ("first", "alone"):
        assert cli(f"{line} --results {folder}").returncode == 0
    assert cli(f"{line} --mpi", before=mpirun(3)).returncode == 0
    row, alone = entry()["extra_info"], entry("alone")["extra_info"]
    assert list(row["estimates"].items()) == list(alone["estimates"].items())
    assert (row["size"], row["checked"], row["ranks"]) == (1500, 1500, 3)


@pytest.mark.parametrize(
    "name", ["libor", "quasi-monte-carlo", "finite-difference", "cva", "value-at-risk", "autocallable"]
)
def test_ranks_give_one_processs_items_and_estimates(device, name):
    settings = " ".join(f"--set {key}={value}" for key, value in small(name).items())
    line = f"run {name} --mpi --device {device.id} --size 1001 {settings} --output ranks.csv"
    assert cli(line, before=mpirun(2)).returncode == 0
    (alone,) = finbench.run(name, device=device.id, size=1001, params=small(name), output="alone.csv").cases
    assert_same_as_alone("ranks.csv", name, device.backend, np.float32)
    for key, found in entry()["extra_info"].get("estimates", {}).items():
        for part, value in alone.estimates[key].items():
            assert found[part] == (value if key.startswith("pfe") or value is None else pytest.approx(value, 1e-4))


def test_ranks_of_whole_tiles_give_the_same_bits_through_blas_too():
    line = "run value-at-risk --backend numba --size 1024 --set factors=37 --set desks=5"
    assert cli(f"{line} --output alone.csv").returncode == 0
    assert cli(f"{line} --mpi --output ranks.csv", before=mpirun(2)).returncode == 0
    assert Path("ranks.csv").read_text() == Path("alone.csv").read_text()


@pytest.mark.parametrize("workload", ["longstaff-schwartz", "heston-greeks --set greeks=none"])
def test_one_regression_is_not_shared_among_ranks(workload):
    result = cli(f"run {workload} --mpi --backend numpy --size 1000", before=mpirun(2))
    assert (result.returncode, "ranks can't take 500 each" in result.words) == (3, True)


@pytest.mark.parametrize(("fault", "code", "status"), [("corrupt", 1, "failed"), ("crash", 4, "error")])
def test_one_faulty_rank_ends_the_job_and_is_named(fault, code, status):
    line = f"{SMALL} --precision fp32,fp64"
    result = two_ranks(line, simulated("pocl-then-amd"), simulated("pocl-then-amd", "--fault", fault))
    (row,) = saved_rows()
    assert (result.returncode, row["status"], row["kernel_median_s"]) == (code, status, "")
    assert row["reason"].startswith("On rank 1 ")
    assert "On rank 1 " in result.words


def test_a_rank_with_no_device_ends_the_job_and_is_named():
    result = two_ranks(SMALL, simulated("pocl-then-amd"), simulated("amd-cpu-only"))
    assert (result.returncode, result.words.count("error: On rank 1:")) == (3, 1)
    assert not Path("results").exists()


def test_a_bad_argument_is_reported_once():
    result = cli("run bonds --mpi --backend numpy --size 2", before=mpirun(3))
    assert (result.returncode, result.words.count("3 ranks need from 3 to")) == (2, 1)


@pytest.mark.parametrize(("signal", "message"), [("kill", "rank 1"), ("suspend", "rank 1 has been silent")])
def test_a_rank_that_dies_or_freezes_ends_the_job(signal, message):
    script = (
        "import os, pathlib, finbench, finbench.jobs.mpi.world as world\n"
        "from mpi4py import MPI\n"
        "world.SILENCE_S = 3\n"
        "meet = world.World.stop_if_a_rank_failed\n"
        "world.World.stop_if_a_rank_failed = lambda w: (pathlib.Path(f'{w.rank}-{os.getpid()}.pid').touch(), meet(w))\n"
        "finbench.run('monte-carlo', backend='numpy', size='1e9', mpi=True)\n"
    )
    with subprocess.Popen(
        [*mpirun(2), sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        while not (found := list(Path().glob("1-*.pid"))) and job.poll() is None:
            time.sleep(0.1)
        processes = psutil.Process(job.pid).children(recursive=True)
        getattr(psutil.Process(int(found[0].stem[2:])), signal)()
        output, errors = job.communicate(timeout=120)
    assert job.returncode != 0
    # MPICH's launcher reports a killed rank on standard output, by its process id.
    assert message in errors or (signal == "kill" and "BAD TERMINATION" in output)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(processes, 10)[1])


def test_a_launcher_without_the_flag_gets_one_warning():
    result = cli("run black-scholes --backend numpy --size 10 --csv -", before=mpirun(2))
    assert result.words.count("Add --mpi") == 1


@pytest.mark.parametrize(
    ("line", "environment", "message"),
    [
        ("--mpi", lambda: failing("mpi4py"), "-m pip install mpi"),
        ("--mpi", lambda: mpirun(1) and {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}, "MPI sees each alone"),
        ("--scaling weak", dict, "it needs --mpi"),
    ],
)
def test_a_job_that_cannot_start_says_why(line, environment, message):
    result = cli(f"run black-scholes {line}", env=environment())
    assert (result.returncode, message in result.words) == (2, True)


def test_ranks_with_different_arguments_are_refused():
    line = "run black-scholes --mpi --backend numpy --size 10"
    result = cli(line, before=[*mpirun(1), *FINBENCH, *line.split(), "--scaling", "weak", ":", "-n", "1"])
    assert (result.returncode, "On rank 1, the arguments" in result.words) == (2, True)


def test_a_start_that_never_ends_is_given_up(monkeypatch):
    Path("mpi4py.py").write_text("import ctypes\nctypes.PyDLL(None).sleep(60)")
    monkeypatch.setenv("PMI_RANK", "1")
    monkeypatch.setenv("PMI_SIZE", "2")
    script = "from finbench.jobs.mpi import loading; loading.START_S = 0.2; loading.load_mpi()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=50, check=False)
    assert result.returncode != 0
    assert "rank 1 waited 0.2 s for the others" in result.stderr


def test_four_ranks_take_a_card_each_on_a_node_whose_cards_have_one_address():
    result = cli(SMALL, before=[*mpirun(4), *simulated("four-mi300a")])
    assert result.returncode == 0, result.stderr
    ranks = entry()["extra_info"]["per_rank"]
    assert [(rank["device_id"], rank["shares"]) for rank in ranks] == [(f"opencl:0:{n}", None) for n in range(4)]


def test_ranks_see_a_plugin_and_merge_its_aggregates_but_refuse_what_cannot_be_shared(pocl):
    line = f"run top shares --mpi --device {pocl.id} --size 1100 --plugin {COUNTING} --plugin {SHARES}"
    result = cli(line, before=mpirun(2))
    assert [(row["status"], row["estimate"]) for row in saved_rows()] == [("passed", "999.0"), ("skipped", "")]
    assert "1,100 positions of shares depend on one another, so ranks can't take 550 each" in result.words
