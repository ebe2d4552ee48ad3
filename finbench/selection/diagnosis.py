"""From what the system and the backends report, to what is wrong and how to fix it."""

from collections.abc import Iterator, Sequence

from finbench.backends import BACKENDS, driver_settings
from finbench.hardware.device import Fault, Probe
from finbench.hardware.makers import MAKERS, OWN_RUNTIME
from finbench.hardware.system import DeviceFile, Evidence, inspect_system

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
    "HIP_VISIBLE_DEVICES": ("amd", "opencl"),
    "ZE_AFFINITY_MASK": ("intel", "opencl"),
}


def gather(probes: Sequence[Probe]) -> Evidence:
    return Evidence(inspect_system(dict(driver_settings())), probes)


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


def _missing_gpu(evidence: Evidence, maker: str, is_explained: bool) -> Iterator[Fault]:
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
    if not causes and not is_explained:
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
        elif evidence.was_asked("cuda") and (cuda := evidence.probe("cuda")).installed and not cuda.faults:
            advice = "After a driver update, reboot. In a container, pass --gpus all. This shows the driver's view:"
            yield Fault("cuda", f"For CUDA, {cuda.notes[-1]}.", advice, ("nvidia-smi",))
    elif not evidence.was_asked("opencl"):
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


def diagnose(evidence: Evidence) -> list[Fault]:
    """Every fault that bears on the backends that were probed."""
    faults = [fault for probe in evidence.probes for fault in (*probe.faults, *probe.unusable)]
    faults += [fault for probe in evidence.probes for fault in BACKENDS[probe.backend].diagnose(evidence)]
    if any(BACKENDS[probe.backend].reaches_gpus for probe in evidence.probes):
        for maker in MAKERS:
            if evidence.shows(maker) and not evidence.offers(maker):
                is_explained = any(fault.maker == maker and fault.backend == "opencl" for fault in faults)
                faults += _missing_gpu(evidence, maker, is_explained)
    return faults
