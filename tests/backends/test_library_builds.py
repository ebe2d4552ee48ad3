"""The advice on which build of an array library to install, on made-up machines."""

import os
import sys
from pathlib import Path

import pytest

from finbench.backends import BACKENDS
from finbench.backends.libraries import builds
from finbench.hardware.device import Probe
from finbench.hardware.system import Evidence, System, oldest_nvidia_architecture
from finbench.selection.failures import explain_failure
from support import gpu


@pytest.fixture
def advice(monkeypatch):
    def said(name, driver="580.1", sm=90, build=None, has_gpu=False, is_linux=True):
        """`build` is the installed package, or for PyTorch its version."""
        monkeypatch.setattr(builds, "oldest_nvidia_architecture", lambda: sm)
        monkeypatch.setattr(builds, "package_version", {build: "1"}.get)
        devices = (gpu(f"{name}:0"),) if has_gpu else ()
        probe = Probe(name, devices, notes=(str(build),), installed=bool(build))
        return "\n".join(map(str, BACKENDS[name].diagnose(Evidence(System(is_linux, nvidia_driver=driver), [probe]))))

    return said


@pytest.mark.parametrize(
    ("name", "for_13", "for_12"),
    [("torch", "torch>=2.11", "torch<2.11"), ("jax", "cuda13", "cuda12"), ("cupy", "cuda13x", "cuda12x")],
)
def test_cuda_13_is_advised_only_for_a_driver_and_a_gpu_that_it_supports(advice, name, for_13, for_12):
    assert for_13 in advice(name)
    assert for_13 in advice(name, sm=None)
    assert for_12 in advice(name, sm=70)
    assert for_12 in advice(name, driver="550.54")
    assert "driver 525 or later" in advice(name, driver="470.82")


@pytest.mark.parametrize(
    ("name", "build", "commands"),
    [
        ("torch", "2.11.0+cu130", ["torch<2.11"]),
        ("jax", "jax-cuda13-plugin", ["uninstall --yes jax-cuda13-plugin jax-cuda13-pjrt", "jax[cuda12]"]),
        ("cupy", "cupy-cuda13x", ["uninstall --yes cupy-cuda13x", "cupy-cuda12x"]),
    ],
)
def test_a_build_for_cuda_13_is_replaced_on_a_volta_even_though_it_lists_the_gpu(advice, name, build, commands):
    text = advice(name, sm=70, build=build, has_gpu=True)
    assert all(part in text for part in ["sm_75", *commands])
    assert advice(name, build=build, has_gpu=True) == ""


def test_only_a_build_for_the_cpu_is_reinstalled(advice):
    assert "--force-reinstall" in advice("torch", build="2.11.0+cpu")
    assert "which suits the driver" in advice("torch", build="2.10.0+cu128")
    assert "pip" not in advice("torch", build="2.10.0+cu128")


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_on_windows_no_install_is_said_to_bring_the_gpu(advice, name):
    text = advice(name, build="for the CPU", is_linux=False)
    assert ("WSL 2" in text, "-m pip" in text) == (True, False)
    assert advice(name, is_linux=False).endswith(f"pip install {name}")
    assert "cupy-cuda13x" in advice("cupy", is_linux=False)


def test_a_gpu_too_old_for_triton_is_sent_to_opencl(advice):
    assert "sm_70 or later, not sm_61. Use --backend opencl." in advice("torch", sm=61, build="2.10.0+cpu")


@pytest.mark.parametrize(
    ("message", "part"),
    [("Cannot find a working triton installation.", "WSL 2"), ("no kernel image is available", "--backend torch")],
)
def test_pytorchs_failures_on_a_gpu_are_explained(message, part):
    assert part in str(explain_failure(gpu("torch:0"), message))


@pytest.mark.skipif(sys.platform == "win32", reason="the simulated nvidia-smi is a shell script")
@pytest.mark.parametrize(("lines", "oldest"), [(r"12.0\n7.0\n9.0\n", 70), (r"[N/A]\n", None)])
def test_the_oldest_gpu_is_read_from_nvidia_smi(monkeypatch, lines, oldest):
    Path("nvidia-smi").write_text(f"#!/bin/sh\n[ $1 = --query-gpu=compute_cap ] && printf '{lines}'\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    assert oldest_nvidia_architecture() == oldest
