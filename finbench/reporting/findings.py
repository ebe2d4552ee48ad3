"""What `finbench doctor` found, laid out for a bug report."""

import platform
from collections.abc import Iterator, Mapping

from finbench.backends import BACKENDS
from finbench.hardware.device import Device, Feature, Probe
from finbench.hardware.host import cpu_name, package_versions, usable_cores
from finbench.hardware.makers import MAKERS
from finbench.hardware.system import Evidence, System
from finbench.records.privacy import public_value, without_names


def _section(title: str, entries: list[str]) -> Iterator[str]:
    yield from ("", title, *(f"  {entry}" for entry in entries or ["none"]))


def machine_lines(system: System) -> Iterator[str]:
    """They are fit to publish. A variable has its value only where a record would, since another may be a secret."""
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield f"CPU: {cpu_name()}, {usable_cores()} usable cores"
    yield from _section("Packages", [f"{name} {version}" for name, version in package_versions().items()])
    variables = [f"{name}={public_value(name, value)}" for name, value in system.environment.items()]
    yield from _section("Environment variables that drivers read", variables)
    if not system.is_linux:
        return
    gpus = [
        f"{gpu.address} {MAKERS[gpu.maker]} [{gpu.model}], kernel driver {gpu.kernel_driver or 'none'}"
        for gpu in system.gpus
    ]
    yield from _section("GPUs on the PCI bus", gpus)
    files = [
        f"{file.path}: group {without_names(file.group)}, mode {file.mode:o}, "
        f"{'opens' if file.accessible else 'does not open'}"
        for file in system.device_files
    ]
    yield from _section("Device files", files)


def backend_lines(probe: Probe, evidence: Evidence) -> Iterator[str]:
    entries = [*(probe.notes if probe.installed else ["not installed"]), *BACKENDS[probe.backend].findings(evidence)]
    yield from _section(f"Backend {probe.backend}", [*entries, *([] if probe.devices else ["no device"])])


def device_line(device: Device, verdict: str) -> str:
    return f"  {verdict:<8}{device.id}: {device.name} ({device.type}, {' and '.join(device.precisions)})"


def feature_lines(trials: Mapping[Feature, tuple[bool, str]]) -> Iterator[str]:
    """A line for each trial. One that failed says what the kernels use in its place."""
    earned = {(feature.name, feature.precision) for feature, (passed, _) in trials.items() if passed}
    for feature in sorted(trials, key=lambda feature: (feature.precision, feature.name)):
        passed, finding = trials[feature]
        line = f"{feature.precision} {feature.name} ({feature.provider}): {finding.removesuffix('.')}"
        if not passed:
            stand_in = "the standard one" if (feature.name, feature.precision) in earned else "plain code"
            line += f". The kernels fall back to {stand_in}."
        yield f"{'':10}{'earned' if passed else 'failed':<8}{line}"
