import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from finbench.errors import InputError
from finbench.jobs.run.single import run_single
from finbench.reference.monte_carlo import payoffs
from support import cli

SUITE = """
import pytest
from finbench.reference.black_scholes import price

def mine(type, spot, strike, expiry, rate, dividend, volatility):
    return price(type == 1, spot, strike, expiry, rate, dividend, volatility)

def test_ours(finbench_run, finbench_device):
    finbench_run("black-scholes", finbench_device.id, precision="fp64")

@pytest.mark.parametrize("file", ["/home/annlee/desk/a.csv"])
def test_mine(finbench_run, file):
    finbench_run("black-scholes", pricer=mine)

def test_wrong(finbench_run):
    finbench_run("black-scholes", pricer=lambda spot: spot, precision="fp64")
"""


def pytest_run(flags):
    Path("test_it.py").write_text(SUITE)
    command = (
        f"-m pytest -p no:cacheprovider --finbench-backend numpy --finbench-precision fp64 --finbench-size 2k {flags}"
    )
    # pytest-benchmark turns itself off where it sees xdist's variables.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST")}
    return subprocess.run([sys.executable, *command.split()], env=env, capture_output=True, text=True, check=False)


def test_a_pricer_and_a_device_share_a_table_and_the_files_work_everywhere():
    first = pytest_run("--benchmark-json out.json --benchmark-save base")
    assert "1 failed, 2 passed" in first.stdout
    assert "checked are wrong" in first.stdout
    assert "benchmark 'black-scholes fp64 2k': 2 tests" in first.stdout
    saved = json.loads(Path("out.json").read_text())
    assert (saved["machine_info"]["devices"][0]["id"], saved["machine_info"]["node"]) == ("numpy", "")
    assert [entry["params"] for entry in saved["benchmarks"]] == [{"finbench_device": "numpy"}, {"file": "a.csv"}]
    assert ("annlee" in json.dumps(saved), Path.cwd().name in json.dumps(saved)) == (False, False)
    for entry in saved["benchmarks"]:
        assert entry["stats"]["median"] == entry["extra_info"]["kernel_median_s"]
        assert entry["stats"]["rounds"] == entry["extra_info"]["samples"]
    result = cli("compare .benchmarks out.json")
    assert (result.returncode, result.words.count(" 1.00 ")) == (0, 2)
    assert [entry["extra_info"]["label"] for entry in saved["untimed"]] == ["test_wrong"]

    # A saved run a thousand times as fast makes the next a regression.
    (base,) = Path(".benchmarks").rglob("*.json")
    faster = json.loads(base.read_text())
    for entry in faster["benchmarks"]:
        entry["stats"]["median"] /= 1000
    base.write_text(json.dumps(faster))
    second = pytest_run("-k ours --benchmark-compare --benchmark-compare-fail median:50%")
    assert second.returncode != 0
    assert "Performance has regressed" in second.stdout + second.stderr
    assert "machine_info is different" not in second.stdout + second.stderr


@pytest.mark.parametrize("flag", ["--benchmark-json new.json", "--benchmark-save new", "--benchmark-autosave"])
def test_a_session_whose_every_case_fails_still_saves_its_file(flag):
    result = pytest_run(f"-k wrong {flag}")
    assert "1 failed, 2 deselected in" in result.stdout
    (path,) = Path().rglob("*.json")
    saved = json.loads(path.read_text())
    assert (saved["benchmarks"], [entry["extra_info"]["status"] for entry in saved["untimed"]]) == ([], ["failed"])


def test_a_device_that_is_not_there_stops_the_session():
    result = pytest_run("--finbench-device no-such-card")
    assert result.returncode != 0
    assert "No device matches" in result.stdout + result.stderr


def test_loading_the_plugin_loads_nothing_heavy():
    code = "import sys, finbench.pytest_plugin; print({'numpy', 'numba', 'pyopencl', 'typer'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_monte_carlo_pricer_gets_the_parameters_the_seed_and_the_paths():
    def mine(indices, type, **terms):
        return payoffs(indices, is_put=type == "put", **terms)

    case = run_single("monte-carlo", mine, size=5000, params={"steps": 2}, seed=7)
    assert (case.status, case.backend, case.estimate) == ("passed", "python", pytest.approx(8.1, abs=0.4))


@pytest.mark.parametrize(
    ("pricer", "error", "message"),
    [
        (lambda sigma: 0, InputError, "takes sigma"),
        (lambda spot: 1.0, InputError, "one value for each"),
        (lambda spot: np.negative(spot, out=spot), ValueError, "read-only"),
    ],
)
def test_a_pricer_that_breaks_the_contract_is_told_how(pricer, error, message):
    with pytest.raises(error, match=message):
        run_single("black-scholes", pricer, size=10)
