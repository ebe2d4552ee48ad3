"""From what the system and the backends report, to what is wrong and how to fix it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from finbench.errors import DeviceError
from finbench.hardware.device import Fault, Probe
from finbench.hardware.discovery import devices_in
from finbench.hardware.icd import limiting_variable, load_error
from finbench.hardware.install import OLDEST_DRIVER, install_cuda, pip
from finbench.hardware.makers import MAKERS, OWN_RUNTIME, runtime_of
from finbench.hardware.pocl_trial import better_runtimes, mismatch_fault
from finbench.hardware.system import DeviceFile, System, inspect_system
from finbench.isolation.child import Child

# Each maker's OpenCL runtime: advice, and the packages that it speaks of.
_RUNTIME_PACKAGES = {
    "amd": (
        "Install one: AMD's package for ROCm 7.14 and later, AMD's for older ROCm, or Debian's and Ubuntu's own:",
        ("amdrocm-opencl", "rocm-opencl-runtime", "rocm-opencl-icd"),
    ),
    "intel": ("On Debian or Ubuntu:", ("intel-opencl-icd",)),
}
# Variables that hide devices: whose GPUs, and from which backend.
_FILTERS = {
    "CUDA_VISIBLE_DEVICES": ("nvidia", "cuda"),
    "ROCR_VISIBLE_DEVICES": ("amd", "opencl"),
    "GPU_DEVICE_ORDINAL": ("amd", "opencl"),
}


@dataclass(frozen=True)
class Evidence:
    system: System
    probes: Sequence[Probe]
    # For each OpenCL library that might be there: why it won't load, or None if it does.
    libraries: Mapping[str, str | None]

    def probe(self, backend: str) -> Probe | None:
        return next((probe for probe in self.probes if probe.backend == backend), None)

    def offers(self, maker: str, backend: str | None = None) -> bool:
        return any(device.maker == maker and backend in (None, device.backend) for device in devices_in(self.probes))

    @property
    def empty_runtimes(self) -> dict[str | None, str]:
        return {runtime_of(name): name for probe in self.probes for name in probe.empty_platforms}

    def shows(self, maker: str) -> bool:
        """Whether anything suggests that one of this maker's GPUs is installed."""
        return (
            any(gpu.maker == maker for gpu in self.system.gpus)
            or any(file.maker == maker for file in self.system.device_files)
            or any(fault.maker == maker for probe in self.probes for fault in probe.unusable)
            or (maker == "nvidia" and self.system.nvidia_driver is not None)
            or (maker in ("amd", "nvidia") and OWN_RUNTIME[maker] in self.empty_runtimes)
        )


def gather(probes: Sequence[Probe], system: System | None = None) -> Evidence:
    system = system or inspect_system()
    libraries: dict[str, str | None] = {}
    if system.is_linux and any(probe.backend == "opencl" for probe in probes):
        child = None
        try:
            for library in dict.fromkeys(
                [*(icd.library for icd in system.icds), *(d.library for d in system.unregistered)]
            ):
                try:
                    child = child if child and child.alive else Child()
                    libraries[library] = child.call(load_error, library, timeout_s=20)
                except DeviceError as error:
                    libraries[library] = str(error)
        finally:
            if child:
                child.close()
    return Evidence(system, probes, libraries)


def _denied(file: DeviceFile) -> Fault:
    problem = f"You may not open {file.path} (group {file.group}, mode {file.mode:o})."
    if file.mode & 0o006 == 0o006:
        advice = f"Its mode allows it, so a container or job denies it: ask for a GPU, or pass --device={file.path}."
        return Fault("opencl", problem, advice, maker=file.maker)
    group = "render" if file.group == "root" else file.group
    commands = [f"sudo usermod -aG {group} $USER"]
    if group != file.group or file.mode & 0o060 != 0o060:
        commands.insert(0, f"sudo chgrp {group} {file.path} && sudo chmod g+rw {file.path}")
    return Fault("opencl", problem, "Join its group, then log in again:", tuple(commands), file.maker)


def _missing_gpu(evidence: Evidence, maker: str) -> Iterator[Fault]:
    """The likely reasons that no backend offers this maker's GPU."""
    system, name = evidence.system, MAKERS[maker]
    cards = [gpu for gpu in system.gpus if gpu.maker == maker]
    empty = evidence.empty_runtimes.get(OWN_RUNTIME[maker])
    seen = f"The OpenCL platform {empty} offers no device." if empty else f"No runtime offers the {name} GPU."
    if cards and not empty:
        seen = f"No runtime offers the {name} GPU at PCI {', '.join(f'{c.address} [{c.model}]' for c in cards)}."

    causes = [_denied(file) for file in system.device_files if file.maker == maker and not file.accessible]
    for variable, (whose, backend) in _FILTERS.items():
        if whose == maker and variable in system.environment:
            problem = f"{variable}={system.environment[variable]} may be hiding it."
            causes.append(Fault(backend, problem, "Unless a scheduler set that:", (f"unset {variable}",), maker))
    if not causes and not any(fault.maker == maker for fault in _unregistered_faults(evidence)):
        causes += _likely_cause(evidence, maker, bool(empty))
    if maker != "nvidia" and "rusticl" in evidence.empty_runtimes and "RUSTICL_ENABLE" not in system.environment:
        command = f"export RUSTICL_ENABLE={'radeonsi' if maker == 'amd' else 'iris'}"
        causes.append(Fault("opencl", "Mesa's rusticl offers no GPU until told to.", "Enable it:", (command,), maker))
    for cause in causes:
        yield Fault(cause.backend, f"{seen} {cause.problem}".strip(), cause.advice, cause.commands, maker)


def _likely_cause(evidence: Evidence, maker: str, has_runtime: bool) -> Iterator[Fault]:
    system = evidence.system
    commands: tuple[str, ...]
    if maker == "nvidia":
        if system.nvidia_driver is None:
            commands = ("sudo ubuntu-drivers install", "sudo apt install nvidia-driver")
            yield Fault("cuda", "NVIDIA's driver isn't loaded.", "Install it (Ubuntu; Debian), and reboot:", commands)
        elif (cuda := evidence.probe("cuda")) and cuda.installed and not cuda.faults:
            advice = "After a driver update, reboot. In a container, pass --gpus all. This shows the driver's view:"
            yield Fault("cuda", f"For CUDA, {cuda.notes[-1]}.", advice, ("nvidia-smi",))
    elif not evidence.probe("opencl"):
        return
    elif not system.is_linux:
        yield Fault("opencl", "", f"Install {MAKERS[maker]}'s current graphics driver.")
    elif not has_runtime:
        advice, packages = _RUNTIME_PACKAGES[maker]
        commands = tuple(f"sudo apt install {package}" for package in packages)
        yield Fault("opencl", "Its OpenCL runtime may be missing.", advice, commands)
    elif all(file.path != "/dev/kfd" for file in system.device_files):
        problem = "It reaches the GPU through /dev/kfd, which is missing here and usually belongs to the group render."
        advice = (
            "In a container, pass --device=/dev/kfd --device=/dev/dri. "
            "Otherwise load the driver, join the group, and log in again:"
        )
        yield Fault("opencl", problem, advice, ("sudo modprobe amdgpu", "sudo usermod -aG render,video $USER"))
    else:
        commands = ("sudo apt install mesa-opencl-icd", "export RUSTICL_ENABLE=radeonsi")
        yield Fault("opencl", "This ROCm may not support the card.", "Mesa's rusticl supports older ones:", commands)


def _cuda_faults(evidence: Evidence) -> Iterator[Fault]:
    cuda, version = evidence.probe("cuda"), evidence.system.nvidia_driver
    if not cuda or cuda.installed or not version:
        return
    problem = f"NVIDIA driver {version} is loaded, but finbench's CUDA packages aren't installed."
    majors = [major for major, oldest in OLDEST_DRIVER.items() if int(version.split(".")[0]) >= oldest]
    if majors:
        yield Fault(
            "cuda", problem, f"Add those of the cuda{max(majors)} extra:", (install_cuda(max(majors)),), "nvidia"
        )
    else:
        advice = f"They need driver {min(OLDEST_DRIVER.values())} or later. Update it, then:"
        yield Fault("cuda", problem, advice, (install_cuda(min(OLDEST_DRIVER)),), "nvidia")


def _unregistered_faults(evidence: Evidence) -> Iterator[Fault]:
    """Why a driver that finbench found on disk offers nothing."""
    offered = {device.platform for device in devices_in(evidence.probes)}
    variable = limiting_variable(evidence.system.environment)
    for driver in evidence.system.unregistered:
        if driver.platform in offered:
            continue
        if variable:
            problem = f"{driver.library} is installed, but {variable} limits the OpenCL loader, so it was left out."
            yield Fault("opencl", problem, "Unless that is meant:", (f"unset {variable}",), driver.maker)
        elif error := evidence.libraries.get(driver.library):
            problem = f"{driver.library} is installed, but doesn't load: {error.rstrip('.')}."
            if driver.maker:
                yield Fault("opencl", problem, "Reinstall that driver.", maker=driver.maker)
            else:
                yield Fault("opencl", problem, "It needs both of these:", better_runtimes()[:1])


def _opencl_faults(evidence: Evidence) -> Iterator[Fault]:
    opencl, system = evidence.probe("opencl"), evidence.system
    if not opencl:
        return
    if not opencl.installed:
        yield Fault("opencl", "pyopencl isn't installed.", "Install it:", (pip("install", "pyopencl"),))
        return
    faults = []
    if system.missing_icd_folder:
        variable = limiting_variable(system.environment)
        problem = f"{variable} points the OpenCL loader at {system.missing_icd_folder}, which doesn't exist."
        faults.append(Fault("opencl", problem, "Let it look in the usual place:", (f"unset {variable}",)))
    for icd in system.icds:
        if error := evidence.libraries.get(icd.library):
            is_file = icd.source.endswith(".icd")
            command = shlex.join(["sudo", "mv", icd.source, f"{icd.source}.off"] if is_file else ["unset", icd.source])
            problem = f"{icd.source} names the library '{icd.library}', which doesn't load: {error.rstrip('.')}."
            faults.append(Fault("opencl", problem, "Reinstall that driver, or if it is gone for good:", (command,)))
    faults += _unregistered_faults(evidence)
    if "pocl" in evidence.empty_runtimes and "POCL_DEVICES" in system.environment:
        problem = f"PoCL may offer no device because POCL_DEVICES={system.environment['POCL_DEVICES']}."
        faults.append(Fault("opencl", problem, "Let it find the CPU:", ("unset POCL_DEVICES",)))
    elif "pocl" in evidence.empty_runtimes:
        problem = "PoCL offers no device, as happens when it can't write its cache in the home folder."
        faults.append(Fault("opencl", problem, "Give it another:", ("export POCL_CACHE_DIR=$(mktemp -d)",)))
    faults += [mismatch_fault(device) for device in opencl.devices if device.own_builtins]
    if not (faults or opencl.devices or opencl.faults or opencl.unusable or opencl.empty_platforms):
        advice = "Install your GPU's; or for an x86-64 CPU, PoCL's wheel on Linux or Intel's runtime:"
        commands = (pip("install", "pocl-binary-distribution"), *better_runtimes()[:1])
        faults.append(Fault("opencl", "No OpenCL driver is registered.", advice, commands))
    yield from faults


def diagnose(evidence: Evidence) -> list[Fault]:
    """Every fault that bears on the backends that were probed."""
    faults = [fault for probe in evidence.probes for fault in (*probe.faults, *probe.unusable)]
    faults += [*_cuda_faults(evidence), *_opencl_faults(evidence)]
    if evidence.probe("cuda") or evidence.probe("opencl"):
        for maker in MAKERS:
            if evidence.shows(maker) and not evidence.offers(maker):
                faults += _missing_gpu(evidence, maker)
    if (numba := evidence.probe("numba")) and not numba.installed:
        faults.append(Fault("numba", "Numba isn't installed.", "Install it:", (pip("install", "numba"),)))
    return faults
