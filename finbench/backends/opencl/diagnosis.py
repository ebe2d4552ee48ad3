"""What is wrong with a machine's OpenCL drivers, and how to fix it."""

import functools
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from finbench.backends.opencl import icd
from finbench.backends.opencl.pocl_trial import better_runtimes, mismatch_fault, too_old_fault
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Fault
from finbench.hardware.install import pip
from finbench.hardware.system import Evidence
from finbench.isolation.child import call_once


@functools.lru_cache(64)
def _load_error(library: str, _: Evidence) -> str | None:
    """Why a library won't load, if it won't. It is tried once for each look at the machine."""
    try:
        return call_once(icd.load_error, library, timeout_s=20)
    except DeviceError as error:
        return str(error)


def _drivers(evidence: Evidence) -> tuple[list[icd.Icd], list[icd.UnregisteredDriver]]:
    system = evidence.system
    registered = icd.registered_drivers(system.environment, system.root) if system.is_linux else []
    return registered, icd.unregistered_drivers(system.environment, system.root)


def findings(evidence: Evidence) -> Iterator[str]:
    registered, unregistered = _drivers(evidence)
    places = [(f"{each.source} names", each.library) for each in registered]
    for place, library in places + [(f"not registered, found {each.place}:", each.library) for each in unregistered]:
        yield from (place, f"  {library}, which {'does not load' if _load_error(library, evidence) else 'loads'}")
    yield from (f"{name} offers no device" for name in evidence.probe("opencl").empty_platforms)


def _driver_faults(evidence: Evidence) -> Iterator[Fault]:
    environment, (registered, unregistered) = evidence.system.environment, _drivers(evidence)
    variable = icd.limiting_variable(environment)
    if variable and not Path(environment[variable]).exists():
        problem = f"{variable} points the OpenCL loader at {environment[variable]}, which doesn't exist."
        yield Fault("opencl", problem, "Let it look in the usual place:", (f"unset {variable}",))
    for entry in registered:
        if error := _load_error(entry.library, evidence):
            source = entry.source
            command = ["sudo", "mv", source, f"{source}.off"] if source.endswith(".icd") else ["unset", source]
            problem = f"{source} names the library '{entry.library}', which doesn't load: {error.rstrip('.')}."
            yield Fault("opencl", problem, "Reinstall that driver, or if it is gone for good:", (shlex.join(command),))
    offered = {device.platform for device in evidence.probe("opencl").devices}
    for driver in (driver for driver in unregistered if driver.platform not in offered):
        if variable:
            problem = f"{driver.library} is installed, but {variable} limits the OpenCL loader, so it was left out."
            yield Fault("opencl", problem, "Unless that is meant:", (f"unset {variable}",), driver.maker)
        elif error := _load_error(driver.library, evidence):
            problem = f"{driver.library} is installed, but doesn't load: {error.rstrip('.')}."
            if driver.maker:
                yield Fault("opencl", problem, "Reinstall that driver.", maker=driver.maker)
            else:
                yield Fault("opencl", problem, "It needs both of these:", better_runtimes()[:1])


def diagnose(evidence: Evidence) -> list[Fault]:
    opencl, environment = evidence.probe("opencl"), evidence.system.environment
    if not opencl.installed:
        return [Fault("opencl", "pyopencl isn't installed.", "Install it:", (pip("install", "pyopencl"),))]
    faults = [*_driver_faults(evidence), *(mismatch_fault(device) for device in opencl.devices if device.own_builtins)]
    if "pocl" in evidence.empty_runtimes and "POCL_DEVICES" in environment:
        problem = f"PoCL may offer no device because POCL_DEVICES={environment['POCL_DEVICES']}."
        faults.append(Fault("opencl", problem, "Let it find the CPU:", ("unset POCL_DEVICES",)))
    elif "pocl" in evidence.empty_runtimes:
        problem = "PoCL offers no device, as happens when it can't write its cache in the home folder."
        faults.append(Fault("opencl", problem, "Give it another:", ("export POCL_CACHE_DIR=$(mktemp -d)",)))
    own, hip = (environment.get(name) for name in ("GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES"))
    if own and hip and own != hip and any(device.runtime == "rocm" for device in opencl.devices):
        problem = f"ROCm's OpenCL follows GPU_DEVICE_ORDINAL={own}, and not HIP_VISIBLE_DEVICES={hip}."
        faults.append(Fault("opencl", problem, "To follow the second:", ("unset GPU_DEVICE_ORDINAL",), "amd"))
    if not (faults or opencl.devices or opencl.faults or opencl.unusable or opencl.empty_platforms):
        advice = "Install your GPU's; or for an x86-64 CPU, PoCL's wheel on Linux or Intel's runtime:"
        commands = (pip("install", "pocl-binary-distribution"), *better_runtimes()[:1])
        faults.append(Fault("opencl", "No OpenCL driver is registered.", advice, commands))
    return faults


def explain(device: Device, message: str) -> Fault | None:
    if device.runtime == "pocl" and "crashed" in message and not shutil.which("ld"):
        problem = "PoCL links each kernel with `ld`, which isn't on the PATH."
        return Fault("opencl", problem, "On Debian or Ubuntu:", ("sudo apt install binutils",))
    if device.runtime == "pocl" and "unknown target CPU" in message:
        return too_old_fault(device)
    return mismatch_fault(device) if device.own_builtins and "crashed" in message else None
