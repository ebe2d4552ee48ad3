"""`finbench contribute`, on simulated machines and with a suite of two small cases."""

import json
import platform
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import finbench
from finbench.cli import app, doctor
from finbench.jobs.contribution import write_contribution
from finbench.reporting import findings
from support import cli, simulated

SMALL_SUITE = """
from msgspec import structs
from finbench.cli import main
from finbench.records import suite

whole = suite.newest_suite()
cases = {name: structs.replace(whole.cases[name], size=2000) for name in ("black-scholes", "greeks")}
suite._suites = lambda: [structs.replace(whole, cases=cases)]
main()
"""


def contribute(*flags, before):
    done = subprocess.run(
        [*before, sys.executable, "-c", SMALL_SUITE, "contribute", *flags], capture_output=True, text=True
    )
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def sent():
    """What the one file holds."""
    (path,) = Path("results").glob("*.zip")
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.slow
def test_the_file_has_the_report_and_three_repeats_on_the_gpu():
    code, words = contribute("--precision", "fp32", before=simulated("pocl-then-amd"))
    (record,) = Path("results").glob("*.json")
    assert (code, "fp32 score:" in words, f"Wrote results/finbench-{record.stem}.zip" in words) == (0, True, True)
    files = sent()
    assert (list(files), files[record.name]) == (["doctor.txt", record.name], record.read_text())
    cases = [entry["extra_info"] for entry in json.loads(files[record.name])["benchmarks"]]
    assert [(case["device_type"], case["repeat"]) for case in cases] == [("gpu", n) for n in (1, 1, 2, 2, 3, 3)]
    assert f"passed  {cases[0]['device_id']}: " in files["doctor.txt"]


@pytest.mark.slow
def test_a_gpu_that_gives_wrong_answers_still_gets_its_file():
    code, words = contribute(
        "--repeat",
        "1",
        "--backend",
        "all",
        before=simulated("small-intel-gpu", "--fault", "corrupt"),
    )
    assert (code, "send the file all the same" in words) == (1, True)
    report, record = sent().values()
    assert ("gave a wrong answer" in report, '"status": "failed"' in record) == (True, True)


@pytest.mark.slow
def test_with_no_gpu_the_cpu_is_not_scored_in_its_place_and_the_file_says_why():
    result = cli("contribute --backend opencl", before=simulated("amd-cpu-only"))
    assert (result.returncode, list(sent()), list(Path("results").glob("*.json"))) == (3, ["doctor.txt"], [])
    assert "error: No device matches --platform gpu" in sent()["doctor.txt"]


@pytest.mark.parametrize(("flags", "cause"), [("--repeat many", "repeat"), ("--results file/in", "is a file")])
def test_a_bad_flag_is_refused_before_any_work(flags, cause):
    Path("file").touch()
    result = cli(f"contribute {flags}")
    assert (result.returncode, cause in result.words, result.stdout) == (2, True, "")


def test_the_report_names_no_host_user_or_folder_however_it_is_wrapped(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "desk-17.example.org")
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(doctor.console, "out", lambda *_: None)
    report = doctor.Report()
    report.add(["/scratch/merger/rocm/lib.so did not load on desk-17 \udcff"])
    report.add_prose(r"The driver at the path C:\Users\Ada Lovelace\venv\x.dll is old.")
    write_contribution(Path("results"), report.public_lines, None)
    assert sent() == {"doctor.txt": "lib.so did not load on ... \\udcff\nThe driver at the path x.dll is old.\n"}


def test_a_variable_shows_its_value_only_where_a_record_would():
    variables = {"TRITON_API_TOKEN": "s3cret", "CUDA_CACHE_PATH": "/scratch/merger", "CUDA_VISIBLE_DEVICES": "0,1"}
    lines = findings.machine_lines(SimpleNamespace(environment=variables, is_linux=False))
    assert list(lines)[-3:] == ["  TRITON_API_TOKEN=...", "  CUDA_CACHE_PATH=...", "  CUDA_VISIBLE_DEVICES=0,1"]


def test_ctrl_c_while_a_device_is_examined_still_writes_the_report(monkeypatch):
    def hangs(report, *_):
        report.add(["Backend opencl"])
        raise KeyboardInterrupt

    monkeypatch.setattr(doctor, "examine_machine", hangs)
    assert CliRunner().invoke(app, ["contribute"]).exit_code != 0
    assert sent()["doctor.txt"].startswith("Backend opencl\nNo device was scored.")


def test_a_failed_write_is_named():
    Path("file").touch()
    with pytest.raises(finbench.InputError, match="Can't write to file/finbench-"):
        write_contribution(Path("file"), [], None)
