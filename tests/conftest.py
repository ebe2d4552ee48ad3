import os

import pytest
from hypothesis import HealthCheck, settings

from support import pocl_device, present

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# The tests start hundreds of processes, each of which would otherwise compile finbench's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _device_params(backends):
    """Every device present. A kind that is absent shows as a skip, with the reason."""
    devices = [device for device in present() if device.backend in backends]
    params = [pytest.param(device, id=device.id) for device in devices]
    for backend, reason in (("cuda", "no CUDA GPU"), ("opencl", "no OpenCL GPU")):
        if not any(device.backend == backend and device.type == "gpu" for device in devices):
            params.append(pytest.param(None, id=f"{backend}-gpu", marks=pytest.mark.skip(reason=reason)))
    return params


def pytest_generate_tests(metafunc):
    for name, backends in (("device", ("cuda", "opencl", "numba")), ("text_device", ("cuda", "opencl"))):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, _device_params(backends))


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
