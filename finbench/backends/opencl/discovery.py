"""Every OpenCL device: those of the registered drivers, and then those of each driver that finbench finds itself."""

import dataclasses
import os

from finbench.backends.opencl import icd, pocl_trial, probe
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Fault, Probe, failed_probe
from finbench.isolation.child import call_once


def _with_driver(found: Probe, driver: icd.UnregisteredDriver) -> Probe:
    """Add an unregistered driver's devices. Its platforms are numbered last, so that other ids stay as they are."""
    offered = {device.platform for device in found.devices}
    if driver.platform in offered:
        return found
    try:
        more = call_once(probe.probe_unregistered, driver, found.platform_count)
    except DeviceError as error:
        problem = f"The OpenCL driver {driver.library}, which is installed but not registered, failed. {error}\n"
        more = Probe("opencl", faults=(Fault("opencl", problem, "Reinstall it, or remove it.", maker=driver.maker),))
    return Probe(
        "opencl",
        devices=found.devices + tuple(device for device in more.devices if device.platform not in offered),
        empty_platforms=found.empty_platforms + more.empty_platforms,
        faults=found.faults + more.faults,
        unusable=found.unusable + more.unusable,
        notes=found.notes + more.notes,
        platform_count=found.platform_count + more.platform_count,
    )


def find_devices() -> Probe:
    try:
        found = call_once(probe.probe_registered)
    except DeviceError as error:
        found = failed_probe("opencl", error)
    if not icd.limiting_variable(os.environ) and not any("did not import" in fault.problem for fault in found.faults):
        for driver in icd.unregistered_drivers(os.environ):
            found = _with_driver(found, driver)
    tried = [pocl_trial.tried(device) for device in found.devices]
    return dataclasses.replace(
        found,
        devices=tuple(each for each in tried if isinstance(each, Device)),
        unusable=found.unusable + tuple(each for each in tried if isinstance(each, Fault)),
    )
