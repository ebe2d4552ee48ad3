import sys
from pathlib import Path

import pytest

import finbench
from support import cli, failing, simulated, unusable

pytestmark = pytest.mark.slow


def test_doctor_proves_every_device_and_names_no_home_folder():
    result = cli("doctor")
    assert result.returncode == (4 if unusable() else 0)
    for device in finbench.devices():
        assert f"passed {device.id}: " in result.words
    assert sys.platform == "win32" or f"{Path.home()}/" not in result.stdout


@pytest.mark.parametrize(("fault", "code", "message"), [("crash", 4, "SIGSEGV"), ("idle", 1, "gave a wrong answer")])
def test_doctor_catches_a_device_that_is_listed_but_broken(fault, code, message):
    result = cli("doctor", before=simulated("small-intel-gpu", "--fault", fault))
    assert result.returncode == code
    assert message in result.words
    assert "passed numba" in result.words


def test_doctor_works_when_everything_else_is_broken():
    result = cli("doctor", env=failing("numpy", "scipy", "numba", "pyopencl", "cuda", "pyarrow"))
    assert result.returncode == 4
    for part in ("pyopencl did not import", "error numba", "numpy is broken", "-m pip install"):
        assert part in result.words


@pytest.mark.skipif(sys.platform != "linux", reason="ICD files are Linux's")
def test_doctor_names_an_icd_file_whose_library_is_missing(tmp_path):
    Path("gone.icd").write_text("libgone.so.1\n")
    result = cli("doctor", env={"OCL_ICD_VENDORS": str(tmp_path)})
    for part in ("gone.icd names the library 'libgone.so.1'", "cannot open shared object file", "sudo mv"):
        assert part in result.words


@pytest.mark.parametrize("setting", ["OCL_ICD_VENDORS=/missing", "POCL_DEVICES=none"])
def test_a_refusal_carries_the_diagnosis(setting, pocl):
    name, value = setting.split("=")
    result = cli("run black-scholes --platform pocl", env={name: value, "OCL_ICD_FILENAMES": ""})
    assert result.returncode == 3
    assert f"    unset {name}\n" in result.stderr
