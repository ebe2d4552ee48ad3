"""Faults from public bug reports, as made-up machines."""

import os
import sys
from pathlib import Path
from unittest import mock

import pytest

from finbench.backends.cuda.toolchain import Toolchain
from finbench.backends.opencl import diagnosis
from finbench.backends.opencl.icd import Icd, UnregisteredDriver, registered_drivers
from finbench.hardware.device import Probe
from finbench.hardware.system import DeviceFile, Evidence, PciGpu, System, inspect_system
from finbench.selection.diagnosis import diagnose
from finbench.selection.failures import explain_failure
from support import gpu

ROCM = "AMD Accelerated Parallel Processing"
POCL = gpu("opencl:0:0", type="cpu", runtime="pocl", driver="3.0")
UNREGISTERED = UnregisteredDriver("libamdocl64.so", ROCM, "in ROCm's folder", "amd")
NO_CUDA = Probe("cuda", installed=False)
AMD_CARD = PciGpu("0000:03:00.0", "amd", "1002:67df", "amdgpu")
NVIDIA_CARD = PciGpu("0000:01:00.0", "nvidia", "10de:2330", None)
CUDA_13 = (75, 80, 86, 89, 90, 100, 120)


def said(system, cuda=NO_CUDA, devices=(POCL,), empty=(), libraries=None, drivers=([], [])):
    probes = [cuda, Probe("opencl", devices, empty)]
    with mock.patch.multiple(
        diagnosis, _drivers=lambda _: drivers, _load_error=lambda name, _: (libraries or {}).get(name)
    ):
        return "\n".join(map(str, diagnose(Evidence(system, probes))))


def kfd(group="render", mode=0o660, accessible=False):
    return System(gpus=(AMD_CARD,), device_files=(DeviceFile("/dev/kfd", "amd", group, mode, accessible),))


def test_a_sound_machine_has_no_fault():
    assert said(System()) == ""
    assert said(kfd(accessible=True), devices=(gpu("opencl:0:0", maker="amd"),), empty=("Clover",)) == ""


@pytest.mark.parametrize("empty", [(), (ROCM,)], ids=["platform missing", "platform empty"])
def test_a_denied_device_file_is_named_with_its_group_and_the_fix(empty):
    text = said(kfd("video"), empty=empty)
    assert "You may not open /dev/kfd (group video, mode 660)" in text
    assert text.endswith("\n    sudo usermod -aG video $USER")


def test_nobody_is_told_to_join_the_root_group():
    text = said(kfd("root", 0o600))
    assert "chgrp render /dev/kfd" in text
    assert "-aG root" not in text


@pytest.mark.parametrize(
    ("system", "more", "parts"),
    [
        (kfd(mode=0o666), {}, ["--device=/dev/kfd"]),
        (kfd(accessible=True), {}, ["0000:03:00.0 [1002:67df]", "install amdrocm-opencl", "rocm-opencl-runtime"]),
        (kfd(accessible=True), {"empty": (ROCM,)}, ["may not support the card", "mesa-opencl-icd"]),
        (kfd(accessible=True), {"empty": ("rusticl",)}, ["export RUSTICL_ENABLE=radeonsi"]),
        (System(gpus=(PciGpu("0000:00:02.0", "intel", "8086:4680", "i915"),)), {}, ["intel-opencl-icd"]),
        (System(gpus=(NVIDIA_CARD,)), {}, ["0000:01:00.0", "driver isn't loaded"]),
        (System(nvidia_driver="580.1"), {}, ["driver 580.1", "cuda-core[cu13]>=1.2"]),
        (System(nvidia_driver="535.54.03"), {}, ["cuda-core[cu12]>=1.2"]),
        (System(nvidia_driver="470.82"), {}, ["driver 525 or later"]),
        (System(nvidia_driver="580.1", environment={"CUDA_VISIBLE_DEVICES": ""}), {}, ["unset CUDA_VISIBLE_DEVICES"]),
        (
            System(nvidia_driver="580.1"),
            {"cuda": Probe("cuda", notes=("the driver answered CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",))},
            ["DRIVER_MISMATCH", "reboot"],
        ),
        (
            System(environment={"OCL_ICD_VENDORS": "."}),
            {"drivers": ([], [UNREGISTERED])},
            ["libamdocl64.so is installed, but OCL_ICD_VENDORS limits", "unset OCL_ICD_VENDORS"],
        ),
        (
            System(),
            {"drivers": ([], [UNREGISTERED]), "libraries": {"libamdocl64.so": "libhsa-runtime64.so.1: no such file"}},
            ["libamdocl64.so is installed, but doesn't load: libhsa-runtime64"],
        ),
        (
            System(),
            {
                "drivers": ([Icd("/etc/OpenCL/vendors/amd.icd", "libamdocl64.so")], []),
                "libraries": {"libamdocl64.so": "no such file"},
            },
            ["amd.icd names the library 'libamdocl64.so'", "sudo mv /etc/OpenCL/vendors/amd.icd"],
        ),
        (System(gpus=(AMD_CARD,), environment={"HIP_VISIBLE_DEVICES": "9"}), {}, ["unset HIP_VISIBLE_DEVICES"]),
        (
            System(environment={"HIP_VISIBLE_DEVICES": "1", "GPU_DEVICE_ORDINAL": "0"}),
            {"devices": (gpu("opencl:0:0", maker="amd", runtime="rocm"),)},
            ["follows GPU_DEVICE_ORDINAL=0, and not HIP_VISIBLE_DEVICES=1"],
        ),
        (System(), {"devices": ()}, ["No OpenCL driver is registered", "pip install pocl-binary-distribution"]),
        (System(), {"devices": (), "empty": ("Portable Computing Language",)}, ["POCL_CACHE_DIR"]),
    ],
)
def test_each_fault_comes_with_its_fix(system, more, parts):
    text = said(system, **more)
    for part in parts:
        assert part in text


def test_a_driver_older_than_nvrtc_gets_the_versions_and_the_other_extra():
    text = str(Toolchain((12, 2), (13, 0), CUDA_13).driver_fault())
    for part in ("CUDA 12.2", "NVRTC 13.0", "driver 580", "cuda-core[cu12]"):
        assert part in text
    assert "525" in str(Toolchain((11, 4), (12, 9), (50, 90)).driver_fault())
    assert Toolchain((13, 0), (13, 5), CUDA_13).driver_fault() is None


def test_a_card_too_old_for_nvrtc_gets_the_extra_that_has_it():
    tools = Toolchain((13, 0), (13, 0), CUDA_13)
    assert "sm_70" in str(tools.gpu_fault("V100", 70))
    assert "cuda-core[cu12]" in str(tools.gpu_fault("V100", 70))
    assert "--backend opencl" in str(tools.gpu_fault("K80", 37))
    assert tools.gpu_fault("T4", 75) is None


def test_a_card_newer_than_nvrtc_gets_ptx():
    tools = Toolchain((14, 0), (13, 0), CUDA_13)
    assert (tools.target(90), tools.target(130)) == (("sm_90", "cubin"), ("compute_120", "ptx"))


def test_an_old_pocl_on_a_new_cpu_is_recognised():
    assert "older than this CPU" in str(explain_failure(POCL, "error: unknown target CPU 'generic'"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads a Linux file tree")
def test_the_system_is_read_from_its_files(tmp_path):
    files = {
        "dev/kfd": "",
        "dev/dri/renderD128": "",
        "sys/class/drm/renderD128/device/vendor": "0x8086",
        "proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5",
        "etc/OpenCL/vendors/amd.icd": "libamdocl64.so\n",
    }
    for address, kind, vendor in (
        ("a", "0x030000", "0x1002"),
        ("b", "0x040300", "0x1002"),
        ("c", "0x030000", "0x1a03"),
    ):
        facts = {"class": kind, "vendor": vendor, "device": "0x67df"}
        files |= {f"sys/bus/pci/devices/{address}/{name}": text for name, text in facts.items()}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("dev/kfd").chmod(0o060)

    system = inspect_system({}, tmp_path)
    assert system.gpus == (PciGpu("a", "amd", "1002:67df", None),)
    assert [(file.path, file.maker, file.accessible) for file in system.device_files] == [
        ("/dev/dri/renderD128", "intel", True),
        ("/dev/kfd", "amd", os.geteuid() == 0),
    ]
    assert (system.nvidia_driver, registered_drivers({}, tmp_path)[0].library) == ("550.54.15", "libamdocl64.so")
