import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from finbench.backends.numba.vectors import use_whole_registers
from support import BENCHMARKS, pocl_device, present, unusable

FOR_TIMING = Path(__file__).resolve().parent / "benchmarks"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants in the modules that are loaded, so examples would depend on the tests' order.
providers.is_local_module_file = lambda path: False
# The tests start hundreds of processes, each of which would otherwise compile finbench's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Tests run Numba's kernels in their own process, so it is set up as a worker is.
use_whole_registers()


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Tests run in worker processes, so that a driver's crash fails one test and the rest go on."""
    is_for_timing = any(Path(argument).resolve().is_relative_to(FOR_TIMING) for argument in config.args)
    if config.pluginmanager.has_plugin("xdist") and not hasattr(config, "workerinput") and not is_for_timing:
        if config.option.numprocesses is None and not config.option.usepdb:
            config.option.numprocesses = 1
        config.option.maxworkerrestart = config.option.maxworkerrestart or "10000"
    return (yield)


def pytest_configure(config):
    """finbench gives a driver that isn't registered a process of its own. Tests open all devices in one."""
    if libraries := [device.library for device in present() if not device.registered]:
        named = filter(None, [os.environ.get("OCL_ICD_FILENAMES"), *dict.fromkeys(libraries)])
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(named)
        present.cache_clear()


def _device_params(backends):
    """Every device present. A kind that is absent shows as a skip, with the reason."""
    devices = [device for device in present() if device.backend in backends]
    params = [pytest.param(device, id=device.id) for device in devices]
    for backend, reason in (("cuda", "no CUDA GPU"), ("opencl", "no OpenCL GPU")):
        if not any(device.backend == backend and device.type == "gpu" for device in devices):
            params.append(pytest.param(None, id=f"{backend}-gpu", marks=pytest.mark.skip(reason=reason)))
    return params + [pytest.param(None, id="unusable", marks=pytest.mark.skip(reason=why)) for why in unusable()]


def pytest_generate_tests(metafunc):
    for name, backends in (("device", ("cuda", "opencl", "numba")), ("text_device", ("cuda", "opencl"))):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, _device_params(backends))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Numba takes up to 40 s over each precision of a benchmark, so only the default one is among the quick tests."""
    for item in items:
        benchmark = BENCHMARKS.get(item.path.stem.removeprefix("test_").replace("_", "-"))
        params = item.callspec.params if hasattr(item, "callspec") else {}
        is_numbas = getattr(params.get("device"), "backend", None) == "numba"
        if benchmark and is_numbas and params.get("precision") not in (None, benchmark.default_precision):
            item.add_marker("slow")


@pytest.fixture(params=["fp32", "fp64"])
def precision(request):
    return request.param


@pytest.fixture
def pocl():
    return pocl_device()


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch, request):
    # `make bench` takes its samples in full.
    if request.path.parent.name != "benchmarks":
        monkeypatch.setenv("FINBENCH_SAMPLING_SECONDS", "0.02")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FINBENCH_TUNING_DIR", str(tmp_path / "tuning"))
