"""What the operating system knows about GPUs and their drivers, whether or not any runtime offers them."""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from finbench.hardware.device import Probe
from finbench.hardware.host import read_text
from finbench.hardware.makers import OWN_RUNTIME, PCI_VENDORS, runtime_of

# PCI classes: display controllers, and processing accelerators such as AMD's Instinct.
_GPU_CLASSES = ("0x03", "0x12")


@dataclass(frozen=True)
class PciGpu:
    address: str
    maker: str
    # Vendor and device, as lspci -n shows them.
    model: str
    kernel_driver: str | None


@dataclass(frozen=True)
class DeviceFile:
    path: str
    maker: str | None
    group: str
    mode: int
    accessible: bool


@dataclass(frozen=True)
class System:
    is_linux: bool = True
    gpus: tuple[PciGpu, ...] = ()
    device_files: tuple[DeviceFile, ...] = ()
    nvidia_driver: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    root: Path = Path("/")


@dataclass(frozen=True, eq=False)
class Evidence:
    """One look at the machine: the system, and what the backends that were asked report."""

    system: System
    probes: Sequence[Probe]

    def was_asked(self, backend: str) -> bool:
        return any(probe.backend == backend for probe in self.probes)

    def probe(self, backend: str) -> Probe:
        return next(probe for probe in self.probes if probe.backend == backend)

    def offers(self, maker: str, backend: str | None = None) -> bool:
        probes = (probe for probe in self.probes if backend in (None, probe.backend))
        return any(device.maker == maker for probe in probes for device in probe.devices)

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


def maker_at(pci_folder: Path) -> str | None:
    return PCI_VENDORS.get(int(read_text(pci_folder / "vendor") or "0", 16))


def _pci_gpus(root: Path) -> tuple[PciGpu, ...]:
    gpus = []
    for folder in sorted(root.glob("sys/bus/pci/devices/*")):
        if read_text(folder / "class").startswith(_GPU_CLASSES) and (maker := maker_at(folder)):
            model = ":".join(read_text(folder / name).removeprefix("0x") for name in ("vendor", "device"))
            driver = (folder / "driver").resolve().name if (folder / "driver").exists() else None
            gpus.append(PciGpu(folder.name, maker, model, driver))
    return tuple(gpus)


def _can_open(path: Path) -> bool:
    """Opening it is the only sure test: a container can deny a device whatever its mode says."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError:
        return False
    return True


def _device_files(root: Path) -> tuple[DeviceFile, ...]:
    makers: dict[Path, str | None] = dict.fromkeys(root.glob("dev/kfd"), "amd")
    makers |= dict.fromkeys(root.glob("dev/nvidiactl"), "nvidia")
    makers |= {path: maker_at(root / "sys/class/drm" / path.name / "device") for path in root.glob("dev/dri/renderD*")}
    files = []
    for path, maker in sorted(makers.items()):
        try:
            group = path.group()
        except KeyError:
            group = str(path.stat().st_gid)
        mode = stat.S_IMODE(path.stat().st_mode)
        files.append(DeviceFile(f"/{path.relative_to(root).as_posix()}", maker, group, mode, _can_open(path)))
    return tuple(files)


def _ask_nvidia_smi(field: str) -> str:
    """One of nvidia-smi's fields, as a line for each GPU, or nothing."""
    if not (tool := shutil.which("nvidia-smi")):
        return ""
    try:
        command = [tool, f"--query-gpu={field}", "--format=csv,noheader"]
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def oldest_nvidia_architecture() -> int | None:
    """The lowest compute capability among the GPUs, as 70 for 7.0."""
    found = re.findall(r"^(\d+)\.(\d)\s*$", _ask_nvidia_smi("compute_cap"), re.MULTILINE)
    return min((int(major + minor) for major, minor in found), default=None)


def _nvidia_driver(root: Path) -> str | None:
    # Windows and WSL have no such file.
    text = read_text(root / "proc/driver/nvidia/version") or _ask_nvidia_smi("driver_version")
    version = re.search(r"\b\d{3}\.\d+(\.\d+)?\b", text)
    return version[0] if version else None


def inspect_system(environment: Mapping[str, str], root: Path = Path("/")) -> System:
    """What the operating system shows of GPUs. This loads no driver."""
    is_linux = sys.platform == "linux"
    return System(is_linux, _pci_gpus(root), _device_files(root), _nvidia_driver(root), environment, root)
