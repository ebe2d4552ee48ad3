import hashlib
import json
import sys
from pathlib import Path

import pytest

import finbench
from support import BENCHMARKS, cli, rows_of, saved_rows


def test_a_run_prints_a_plain_table_that_fits_80_columns_and_saves_its_record(tmp_path):
    result = cli(
        "RUN black-scholes monte-carlo --backend numpy --size 1009,2k --set steps=4,9 --results", tmp_path / "out"
    )
    assert result.returncode == 0
    assert result.stdout.count(" passed ") == len(saved_rows("out")) == 6
    assert "with steps=9:" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert max(map(len, result.stdout.splitlines()[2:])) <= 80
    (path,) = Path("out").glob("*.json")
    assert json.loads(path.read_text())["machine_info"]["command"][-2:] == ["--results", "out"]


def test_csv_to_standard_output_stands_alone():
    result = cli("run black-scholes --backend numpy --size 10 --csv - --label", "naïve, really")
    assert rows_of(result.stdout) == saved_rows()
    assert rows_of(result.stdout)[0]["label"] == "naïve, really"
    assert "passed" in result.stderr


def test_an_ascii_terminal_gets_ascii():
    result = cli("run black-scholes --backend numpy --size 10", env={"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert "+/-" in result.stdout


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("run monte-carol", 2, "Did you mean monte-carlo?"),
        ("run monte-carlo --set steps", 2, "NAME=VALUE"),
        ("run monte-carlo --set steps=1 --set Steps=2", 2, "twice"),
        ("run monte-carlo --sise 5", 2, "--size"),
        ("run monte-carlo --platform nvidai", 3, "Did you mean nvidia?"),
        ("run monte-carlo --platform gpu --backend numba", 3, "No device matches --platform gpu --backend numba"),
        ("run monte-carlo --device cuda:99", 3, "--backend numba"),
        ("run monte-carlo --seed 1 --Seed=2", 2, "takes one value"),
        ("run monte-carlo --output same.csv --csv same.csv", 2, "would replace"),
        ("run monte-carlo --device rocm", 3, "Did you mean --platform rocm?"),
        ("list bond-math", 2, "Choose from"),
        ("source black-scholes --backend numba", 2, "cuda, opencl"),
    ],
)
def test_a_refusal_has_its_exit_code_and_saves_nothing(line, code, message):
    result = cli(line)
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.words
    assert not list(Path().iterdir())


def test_debug_shows_the_traceback():
    assert "Traceback" in cli("run nothing --debug").stderr


def test_list_names_every_benchmark():
    assert set(BENCHMARKS) <= set(cli("list").stdout.split())


@pytest.mark.parametrize("name", BENCHMARKS)
def test_list_gives_every_parameter_and_column(name):
    text = cli("list", name.upper().replace("-", "_")).stdout
    benchmark = BENCHMARKS[name]
    for item in (*benchmark.parameters, *benchmark.inputs, *benchmark.outputs):
        assert f"  {item.name}" in text


@pytest.mark.parametrize("line", ["--help", "list", "list monte-carlo"])
def test_help_and_list_import_nothing_slow(line):
    imported = {
        row.split("|")[-1].strip() for row in cli(line, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    }
    assert "typer" in imported
    # The benchmarks' declarations need NumPy.
    assert imported & {"numpy", "scipy", "numba", "pyopencl", "pyarrow"} == ({"numpy"} if "list" in line else set())


def test_devices_lists_ids_and_flags_as_text_and_json():
    listed = json.loads(cli("devices --json").stdout)
    assert [row["id"] for row in listed] == [device.id for device in finbench.devices()]
    assert [row["default"] for row in listed] == [True] + [False] * (len(listed) - 1)
    text = cli("devices").stdout
    assert all(row["id"] in text and row["flags"] in text for row in listed)


def test_source_is_the_text_that_runs(pocl):
    text = cli("source black_scholes --backend opencl --precision fp64").stdout
    (case,) = finbench.run("black-scholes", device=pocl.id, precision="fp64", size=10).cases
    assert "#include" not in text
    assert hashlib.sha256(text.encode()).hexdigest().startswith(case.kernel_hash)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    in_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    result = cli("run black-scholes --backend numpy --size 1M", before=in_terminal, env={"TERM": "xterm"})
    assert "1/1 black-scholes fp64 1M numpy: " in result.stdout


def test_a_backend_given_as_a_platform_gets_a_hint(tmp_path):
    # Intel's platform has OpenCL in its name, so the loader is limited to PoCL's wheel.
    result = cli("run monte-carlo --platform opencl", env={"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""})
    assert (result.returncode, "Did you mean --backend opencl?" in result.words) == (3, True)
