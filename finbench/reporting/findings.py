"""What `finbench doctor` found, laid out for a bug report."""

import platform
from collections.abc import Iterator

from finbench.hardware.device import Device, Probe
from finbench.hardware.diagnosis import Evidence
from finbench.hardware.host import cpu_name, package_versions, usable_cores
from finbench.hardware.makers import MAKERS
from finbench.hardware.system import System


def _section(title: str, entries: list[str]) -> Iterator[str]:
    yield from ("", title, *(f"  {entry}" for entry in entries or ["none"]))


def machine_lines(system: System) -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield f"CPU: {cpu_name()}, {usable_cores()} usable cores"
    yield from _section("Packages", [f"{name} {version}" for name, version in package_versions().items()])
    yield from _section("Environment variables that drivers read", [f"{k}={v}" for k, v in system.environment.items()])
    if not system.is_linux:
        return
    gpus = [
        f"{gpu.address} {MAKERS[gpu.maker]} [{gpu.model}], kernel driver {gpu.kernel_driver or 'none'}"
        for gpu in system.gpus
    ]
    yield from _section("GPUs on the PCI bus", gpus)
    files = [
        f"{file.path}: group {file.group}, mode {file.mode:o}, {'opens' if file.accessible else 'does not open'}"
        for file in system.device_files
    ]
    yield from _section("Device files", files)


def backend_lines(probe: Probe, evidence: Evidence) -> Iterator[str]:
    system = evidence.system
    entries = list(probe.notes) if probe.installed else ["not installed"]
    if probe.backend == "cuda":
        entries.append(f"NVIDIA kernel driver: {system.nvidia_driver or 'none'}")
    if probe.backend == "opencl":
        for icd in system.icds:
            state = "does not load" if evidence.libraries.get(icd.library) else "loads"
            entries += [f"{icd.source} names", f"  {icd.library}, which {state}"]
        for driver in system.unregistered:
            state = "does not load" if evidence.libraries.get(driver.library) else "loads"
            entries += [f"not registered, found {driver.place}:", f"  {driver.library}, which {state}"]
        entries += [f"{name} offers no device" for name in probe.empty_platforms]
    yield from _section(f"Backend {probe.backend}", [*entries, *([] if probe.devices else ["no device"])])


def device_line(device: Device, verdict: str) -> str:
    return f"  {verdict:<8}{device.id}: {device.name} ({device.type}, {' and '.join(device.precisions)})"
