"""Drivers that are installed but that no .icd file names. tests/fake_gpu/driver.c stands in for each."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import finbench
from finbench.backends.opencl import pci
from finbench.backends.opencl.icd import unregistered_drivers
from support import TESTS, cli, needs_c_compiler

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders")
ROCM = "AMD Accelerated Parallel Processing"


def touch(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return str(Path(path).absolute())


def found(environment=()):
    drivers = unregistered_drivers(dict(environment), Path.cwd())
    return [driver.library for driver in drivers if driver.library.startswith(str(Path.cwd()))]


@pytest.mark.parametrize(
    ("library", "environment"),
    [
        ("opt/rocm/lib/libamdocl64.so", {}),
        ("opt/rocm/lib/opencl/libamdocl64.so.2", {}),
        ("opt/rocm/core-7.14/lib/opencl/libamdocl64.so.2.1", {}),
        ("mine/lib/libamdocl64.so", {"ROCM_PATH": "mine"}),
        ("site/_rocm_sdk_core/lib/opencl/libamdocl64.so", {}),
        ("usr/lib/x86_64-linux-gnu/libnvidia-opencl.so.1", {}),
        ("usr/local/nvidia/lib64/libnvidia-opencl.so.1", {}),
        ("mine/libnvidia-opencl.so.1", {"LD_LIBRARY_PATH": "none::mine"}),
        ("site/lib/libintelocl.so", {}),
    ],
)
def test_each_driver_is_found_where_its_installer_puts_it(library, environment, monkeypatch):
    path = touch(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", environment.get("LD_LIBRARY_PATH", ""))
    monkeypatch.setattr(sys, "prefix", "nowhere")
    monkeypatch.syspath_prepend(Path("site").absolute())
    assert found(environment) == [path]


@pytest.mark.parametrize("registration", ["amd.icd", "amd.icd.off"])
def test_a_driver_that_is_registered_or_was_switched_off_is_left_alone(registration):
    touch(f"etc/OpenCL/vendors/{registration}", touch("opt/rocm/lib/libamdocl64.so"))
    assert found() == []


@pytest.mark.parametrize(("domains", "address"), [(["0002"], "0002:01:00.0"), (["0000", "0001"], "01:00.0")])
def test_an_amd_cards_domain_comes_from_the_system_if_only_one_fits(domains, address, monkeypatch):
    for domain in domains:
        touch(f"pci/{domain}:01:00.0/vendor", "0x1002")
    touch("pci/0009:01:00.0/vendor", "0x8086")
    monkeypatch.setattr(pci, "_PCI_DEVICES", Path("pci"))
    place = type("Topology", (), {"bus": 1, "device": 0, "function": 0})
    handle = type("Handle", (), {"extensions": "cl_amd_device_attribute_query", "topology_amd": place})
    assert pci.pci_address(handle) == address


def install_rocm(*options, folder="rocm"):
    """The environment of a machine that has a made-up ROCm, and no .icd file for it."""
    needs_c_compiler()
    if os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH"):
        pytest.skip("this environment limits the OpenCL loader")
    if any(device.platform == ROCM for device in finbench.devices()):
        pytest.skip("this machine has a real ROCm")
    library = touch(f"{folder}/lib/opencl/libamdocl64.so.2")
    subprocess.run(["cc", "-shared", "-fPIC", *options, TESTS / "fake_gpu/driver.c", "-o", library], check=True)
    return {"ROCM_PATH": str(Path(folder).absolute())}


def listed(environment):
    devices = json.loads(cli("devices --json", env=environment).stdout)
    return [device for device in devices if device["platform"] == ROCM], {d["id"]: d["name"] for d in devices}


def test_an_unregistered_driver_adds_its_devices_and_changes_no_other_id():
    environment = install_rocm()
    (card,), everything = listed(environment)
    assert (card["maker"], card["origin"], card["registered"]) == (
        "amd",
        "not registered, found under ROCM_PATH",
        False,
    )
    assert everything == {device.id: device.name for device in finbench.devices()} | {card["id"]: "gfx942"}


def test_the_worker_opens_it_and_the_record_says_where_it_came_from_with_no_path(monkeypatch):
    monkeypatch.setenv(*install_rocm().popitem())
    before = dict(os.environ)
    run = finbench.run("black-scholes", platform="amd", size=10, results="results")
    # The made-up driver lists a device and can do no more.
    assert "DEVICE_NOT_AVAILABLE" in run.cases[0].reason
    (device,) = json.loads(run.record.read_text())["machine_info"]["devices"]
    assert (device["origin"], device["library"]) == ("not registered, found under ROCM_PATH", "libamdocl64.so.2")
    assert dict(os.environ) == before


def test_a_second_copy_of_a_registered_driver_is_not_listed():
    library = str(Path(install_rocm(folder="other")["ROCM_PATH"], "lib/opencl/libamdocl64.so.2"))
    registration = {"OCL_ICD_FILENAMES": library}
    if not listed(registration)[0]:
        pytest.skip("this OpenCL loader is older than OCL_ICD_FILENAMES")
    (card,), _ = listed(install_rocm() | registration)
    assert card["library"] == library


def test_a_user_who_limits_the_loader_is_obeyed_and_told():
    Path("vendors").mkdir()
    result = cli("run black-scholes --platform amd", env={**install_rocm(), "OCL_ICD_VENDORS": "vendors"})
    assert result.returncode == 3
    assert "OCL_ICD_VENDORS limits the OpenCL loader" in result.words


def test_one_that_crashes_hides_no_other():
    result = cli("devices --json", env=install_rocm("-DCRASH"))
    assert [device["id"] for device in json.loads(result.stdout)] == [device.id for device in finbench.devices()]
    assert "installed but not registered, failed" in result.words
