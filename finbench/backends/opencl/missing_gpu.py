"""Why OpenCL doesn't offer a GPU that the system shows."""

from collections.abc import Iterator

from finbench.hardware.device import Fault
from finbench.hardware.makers import MAKERS, OWN_RUNTIME
from finbench.hardware.system import DeviceFile, Evidence

# Each maker's OpenCL runtime: advice, and the packages that it speaks of.
_RUNTIME_PACKAGES = {
    "amd": (
        "Install one: AMD's package for ROCm 7.14 and later, AMD's for older ROCm, or Debian's and Ubuntu's own:",
        ("amdrocm-opencl", "rocm-opencl-runtime", "rocm-opencl-icd"),
    ),
    "intel": ("On Debian or Ubuntu:", ("intel-opencl-icd",)),
}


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


def obstacles(evidence: Evidence, maker: str) -> Iterator[Fault]:
    return (_denied(file) for file in evidence.system.device_files if file.maker == maker and not file.accessible)


def guesses(evidence: Evidence, maker: str) -> Iterator[Fault]:
    """The likely reasons. NVIDIA's OpenCL comes with its driver, for which the CUDA backend answers."""
    if maker == "nvidia" or not evidence.was_asked("opencl"):
        return
    system = evidence.system
    commands: tuple[str, ...]
    if not system.is_linux:
        yield Fault("opencl", "", f"Install {MAKERS[maker]}'s current graphics driver.")
    elif OWN_RUNTIME[maker] not in evidence.empty_runtimes:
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
    if "rusticl" in evidence.empty_runtimes and "RUSTICL_ENABLE" not in system.environment:
        command = f"export RUSTICL_ENABLE={'radeonsi' if maker == 'amd' else 'iris'}"
        yield Fault("opencl", "Mesa's rusticl offers no GPU until told to.", "Enable it:", (command,))
