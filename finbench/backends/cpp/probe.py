"""Asking a C++ model for its devices, which takes a build of its host code."""

import dataclasses
from collections.abc import Mapping

from finbench.backends.cpp import MODELS
from finbench.backends.cpp.compiler import find_compiler, own_cpp_library
from finbench.backends.cpp.model import Model
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware.device import Compiler, Device, Fault, Probe
from finbench.hardware.host import cpu_device
from finbench.hardware.makers import gpu_maker
from finbench.isolation.child import call_once, loading_first

# What _OPENMP is in each version.
_OPENMP_VERSIONS = {
    "201307": "4.0",
    "201511": "4.5",
    "201811": "5.0",
    "202011": "5.1",
    "202111": "5.2",
    "202411": "6.0",
}
_MAY_BE_UNKNOWN = ("memory_bytes", "max_buffer_bytes", "max_clock_mhz", "wavefront_size", "max_vector_bytes")


def _device(model: Model, compiler: Compiler, number: int, facts: Mapping[str, str]) -> Device:
    name, kind, vendor, platform, driver = (facts[each] for each in ("name", "type", "vendor", "platform", "driver"))
    if model.is_on_host:
        device = cpu_device(model.name, platform, _OPENMP_VERSIONS.get(driver, driver))
    else:
        device = Device(
            *(f"{model.name}:{number}", model.name, name, kind, vendor, platform, driver),
            maker=gpu_maker(0, vendor, name) if kind == "gpu" else None,
            precisions=("fp32", "fp64") if int(facts["has_fp64"]) else ("fp32",),
            integrated=bool(int(facts["integrated"])),
            compute_units=int(facts["compute_units"]),
            pci_address=facts["pci_address"].lower() or None,
            architecture=facts["architecture"] or None,
        )
    known = {each: int(facts[each]) for each in (*_MAY_BE_UNKNOWN, "max_work_group_size") if int(facts[each])}
    return dataclasses.replace(device, compiler=compiler, **known)  # type: ignore[arg-type]


def _probe_in_child(name: str, compiler: Compiler) -> Probe:
    from finbench.backends.cpp.runtime import runtime_of

    model, notes = MODELS[name], (f"{compiler}, at {compiler.path}",)
    try:
        runtime = runtime_of(model, compiler)
    except DeviceError as error:
        hint = f"Unless a flag is the cause, the compiler may lack {model.title}. {model.advice}"
        return Probe(name, faults=(Fault(name, f"{error}\n{hint}", "", model.commands),), notes=notes)
    try:
        found, cause = runtime.devices(), ""
    except DeviceError as error:
        found, cause = [], f" {error}"
    if not found:
        problem = f"{model.title}'s host code was built by {compiler} and loaded, but it finds no device.{cause}"
        return Probe(name, faults=(Fault(name, problem),), notes=notes)
    return Probe(name, tuple(_device(model, compiler, *each) for each in enumerate(found)), notes=notes)


def probe(model: Model, command: str | None) -> Probe:
    try:
        compiler = find_compiler(model, command)
    except NoDeviceError as error:
        advice = f"Name one with --compiler. {model.advice}" if command is None else model.advice
        return Probe(model.name, faults=(Fault(model.name, str(error), advice, model.commands),))
    return call_once(_probe_in_child, model.name, compiler, environment=loading_first(own_cpp_library(compiler)))
