"""What the operating system knows about GPUs and their drivers, whether or not any runtime offers them."""

import ctypes
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path

from finbench.hardware.host import read_text
from finbench.hardware.makers import PCI_VENDORS
from finbench.isolation.environment import driver_settings

NVIDIA_OPENCL_LIBRARY = "libnvidia-opencl.so.1"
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
class Icd:
    """An OpenCL driver's registration: a file, or an environment variable, that names a library."""

    source: str
    library: str


@dataclass(frozen=True)
class System:
    is_linux: bool = True
    gpus: tuple[PciGpu, ...] = ()
    device_files: tuple[DeviceFile, ...] = ()
    icds: tuple[Icd, ...] = ()
    # Where the loader was told to look, if there is nothing there.
    missing_icd_folder: str | None = None
    nvidia_driver: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


def _maker_at(pci_folder: Path) -> str | None:
    return PCI_VENDORS.get(int(read_text(pci_folder / "vendor") or "0", 16))


def _pci_gpus(root: Path) -> tuple[PciGpu, ...]:
    gpus = []
    for folder in sorted(root.glob("sys/bus/pci/devices/*")):
        if read_text(folder / "class").startswith(_GPU_CLASSES) and (maker := _maker_at(folder)):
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
    makers |= {path: _maker_at(root / "sys/class/drm" / path.name / "device") for path in root.glob("dev/dri/renderD*")}
    files = []
    for path, maker in sorted(makers.items()):
        try:
            group = path.group()
        except KeyError:
            group = str(path.stat().st_gid)
        mode = stat.S_IMODE(path.stat().st_mode)
        files.append(DeviceFile(f"/{path.relative_to(root).as_posix()}", maker, group, mode, _can_open(path)))
    return tuple(files)


def _icds(root: Path, environment: Mapping[str, str]) -> tuple[tuple[Icd, ...], str | None]:
    chosen = environment.get("OCL_ICD_VENDORS") or environment.get("OPENCL_VENDOR_PATH")
    places = [Path(chosen) if chosen else root / "etc/OpenCL/vendors"]
    # The loader in pyopencl's wheel also reads the folder that the PoCL wheel installs into.
    if (pyopencl := util.find_spec("pyopencl")) and pyopencl.origin:
        places.append(Path(pyopencl.origin).parent / ".libs")
    icds = [
        Icd("OCL_ICD_FILENAMES", name) for name in environment.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name
    ]
    for place in places:
        for file in [place] if place.suffix == ".icd" and place.is_file() else sorted(place.glob("*.icd")):
            library = read_text(file)
            beside = file.parent / library
            icds.append(Icd(str(file), str(beside) if library and beside.is_file() else library))
    return tuple(icds), chosen if chosen and not places[0].exists() else None


def _nvidia_driver(root: Path) -> str | None:
    text = read_text(root / "proc/driver/nvidia/version")
    # Windows and WSL have no such file.
    if not text and (tool := shutil.which("nvidia-smi")):
        try:
            command = [tool, "--query-gpu=driver_version", "--format=csv,noheader"]
            text = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
        except (OSError, subprocess.SubprocessError):
            return None
    version = re.search(r"\b\d{3}\.\d+(\.\d+)?\b", text)
    return version[0] if version else None


def inspect_system(root: Path = Path("/")) -> System:
    """Reads files only, and loads no driver."""
    environment = dict(driver_settings())
    icds, missing_folder = _icds(root, environment)
    return System(
        is_linux=sys.platform == "linux",
        gpus=_pci_gpus(root),
        device_files=_device_files(root),
        icds=icds,
        missing_icd_folder=missing_folder,
        nvidia_driver=_nvidia_driver(root),
        environment=environment,
    )


def load_error(library: str) -> str | None:
    """Why a library won't load, if it won't. Loading runs the driver's code, so call this in a child process."""
    if not library:
        return "the name is empty"
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return None
