"""Every benchmark through other real OpenCL compilers than PoCL's wheel, and through that wheel when it is broken."""

import importlib.util
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import finbench
from finbench.backends.opencl.icd import unregistered_drivers
from support import BENCHMARKS, SET_SMALL, cli, edited, missing, saved_details, small

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(sys.platform != "linux", reason="these runtimes are Linux's")]
DEBIAN = Path("/usr/lib/x86_64-linux-gnu")
EVERY_VARIANT = f"all --set payoff=european,asian,geometric-asian --set exercise=american,european {SET_SMALL}"


def only(library, monkeypatch):
    """The CPU device that this library offers, with the loader limited to it."""
    if not library or not Path(library).exists():
        missing("this runtime isn't installed: see .ci/run")
    Path("only.icd").write_text(str(library))
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path("only.icd").absolute()))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    devices = [device for device in finbench.devices() if device.library == str(library)]
    if not devices and "older than this CPU" in cli("doctor").words:
        pytest.skip("Debian's PoCL is older than this CPU")
    return devices[0]


def intel_library():
    return next((driver.library for driver in unregistered_drivers({}) if "intelocl" in driver.library), None)


@pytest.fixture(params=["debian-pocl", "intel"])
def runtime(request, monkeypatch):
    return only(intel_library() if request.param == "intel" else DEBIAN / "libpocl.so.2", monkeypatch)


def test_every_kernel_passes_in_the_cpus_shape(runtime):
    result = cli(f"run {EVERY_VARIANT} --device {runtime.id} --precision fp32,fp64 --size 3001")
    assert result.returncode == 0, result.words
    assert {(case["status"], case["driver"]) for case in saved_details()} == {("passed", runtime.driver)}


def test_every_kernel_passes_in_the_gpus_shape(runtime, precision):
    for name in BENCHMARKS:
        Path("gpu.cl").write_text(edited(name, "opencl", precision=precision))
        (case,) = finbench.run(name, kernel="gpu.cl", device=runtime.id, size=1001, params=small(name)).cases
        assert (name, case.status, case.reason) == (name, "passed", None)
        assert case.details["launch_shape"]["work_group_size"] >= 32


def test_every_benchmark_passes_on_rusticl_at_a_small_size(monkeypatch):
    device = only(DEBIAN / "libRusticlOpenCL.so.1", monkeypatch)
    # There, a surface takes as long as hundreds of any other item.
    others = " ".join(name for name in BENCHMARKS if name != "heston-calibration")
    for line in (f"{others} --size 300 {SET_SMALL}", "heston-calibration --size 3"):
        result = cli(f"run {line} --device {device.id} --precision fp32")
        assert (result.returncode, "skipped" in result.words) == (0, False), result.words


def test_intels_wheel_needs_no_variable_and_can_be_limited_to_one_thread(monkeypatch):
    if not intel_library():
        missing("the intel extra isn't installed")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert cli("run black-scholes --size 1k --threads 1 --platform", "Intel(R) OpenCL").returncode == 0
    (device,) = json.loads(next(Path("results").glob("*.json")).read_text())["machine_info"]["devices"]
    assert (device["origin"], saved_details()[0]["threads"]) == ("not registered, found in Intel's wheel", 1)


@pytest.fixture
def mismatched_wheel(pocl):
    """The environment for a copy of PoCL's wheel that links, on any CPU, the built-ins for one of another kind."""
    if not importlib.util.find_spec("pocl_binary_distribution"):
        missing("the pocl extra isn't installed")
    for package in ("pyopencl", "pocl_binary_distribution"):
        shutil.copytree(Path(importlib.util.find_spec(package).origin).parent, Path("site", package))
    libraries = Path("site/pocl_binary_distribution/.libs/share/pocl")
    narrow, wide = (next(libraries.glob(f"*-{name}.bc")).read_bytes() for name in ("sse2", "avx512"))
    for file in libraries.glob("*.bc"):
        file.write_bytes(narrow if "avx512" in file.name else wide)
    Path("vendors").mkdir()
    path = os.pathsep.join(filter(None, [str(Path("site").absolute()), os.environ.get("PYTHONPATH")]))
    cache = str(Path("cache").absolute())
    return {"PYTHONPATH": path, "XDG_CACHE_HOME": cache, "OCL_ICD_VENDORS": "vendors", "OCL_ICD_FILENAMES": ""}


def test_a_mismatched_wheel_passes_with_finbenchs_builtins_and_doctor_says_why(mismatched_wheel):
    line = f"run {EVERY_VARIANT} --platform pocl --precision fp32,fp64 --size 3001 --timeout 60"
    result = cli(line, env=mismatched_wheel)
    assert result.returncode == 0, result.words
    assert {(case["status"], *case["compiler_settings"]) for case in saved_details()} == {
        ("passed", "builtins=finbench")
    }
    doctor = cli("doctor", env=mismatched_wheel)
    assert doctor.returncode == 0
    assert "is mismatched with this CPU" in doctor.words
    assert "pip install intel-opencl-rt intel-cmplr-lib-rt" in doctor.words
