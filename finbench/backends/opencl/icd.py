"""OpenCL drivers on disk: those that are registered with the loader, and known ones that are installed but aren't.

An unregistered driver is loaded only in child processes, and its platform is numbered after the registered ones. It is
passed over if one of those already offers a device on a platform of that name.
"""

import contextlib
import ctypes
import os
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import util
from pathlib import Path

from finbench.hardware.host import read_text

_VENDORS = "etc/OpenCL/vendors"
# Each tells the loader where to look in place of the usual folder.
_LIMITING_VARIABLES = ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH")
_NVIDIA_FOLDERS = ("usr/local/nvidia/lib64", "usr/lib/*-linux-gnu", "usr/lib64", "usr/lib", "usr/lib/wsl/lib")
_MOST_PLATFORMS = 16


@dataclass(frozen=True)
class Icd:
    """A driver's registration: a file, or an environment variable, that names a library."""

    source: str
    library: str


@dataclass(frozen=True)
class UnregisteredDriver:
    library: str
    # The name of the platform that it offers.
    platform: str
    # Where it was found, in words.
    place: str
    maker: str | None


def limiting_variable(environment: Mapping[str, str]) -> str | None:
    """The variable, if any, with which the user has told the loader which drivers to use."""
    return next((name for name in _LIMITING_VARIABLES if environment.get(name)), None)


def package_folder(name: str) -> Path | None:
    spec = util.find_spec(name)
    return Path(next(iter(spec.submodule_search_locations))) if spec and spec.submodule_search_locations else None


def registered_drivers(environment: Mapping[str, str], root: Path = Path("/")) -> list[Icd]:
    variable = limiting_variable(environment)
    places = [Path(environment[variable]) if variable else root / _VENDORS]
    # The loader in pyopencl's wheel also reads the folder that the PoCL wheel installs into.
    if pyopencl := package_folder("pyopencl"):
        places.append(pyopencl / ".libs")
    named = environment.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    icds = [Icd("OCL_ICD_FILENAMES", library) for library in named if library]
    if variable and ".so" in places[0].suffixes:
        icds.append(Icd(variable, environment[variable]))
    for place in places:
        for file in [place] if place.suffix == ".icd" and place.is_file() else sorted(place.glob("*.icd")):
            library = read_text(file)
            beside = file.parent / library
            icds.append(Icd(str(file), str(beside) if library and beside.is_file() else library))
    return icds


def _files(folder: Path, *patterns: str) -> Iterator[Path]:
    """The matching files, with the plainest name first: libx.so before libx.so.2."""
    return (file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file())


def _rocm(environment: Mapping[str, str], root: Path) -> Iterator[tuple[Path, str]]:
    homes = [(Path(environment["ROCM_PATH"]), "under ROCM_PATH")] if environment.get("ROCM_PATH") else []
    if wheel := package_folder("_rocm_sdk_core"):
        homes.append((wheel, "in ROCm's wheel"))
    homes.append((root / "opt/rocm", "in ROCm's folder"))
    for home, place in homes:
        for folder in (home, *sorted(home.glob("core*"))):
            yield from ((file, place) for file in _files(folder, "lib/libamdocl64.so*", "lib/opencl/libamdocl64.so*"))


def _nvidia(environment: Mapping[str, str], root: Path) -> Iterator[tuple[Path, str]]:
    name = "libnvidia-opencl.so.1"
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        yield from ((file, "on LD_LIBRARY_PATH") for file in _files(Path(folder), name))
    yield from ((file, "beside NVIDIA's driver") for file in _files(root, *(f"{f}/{name}" for f in _NVIDIA_FOLDERS)))


def _intel(environment: Mapping[str, str], root: Path) -> Iterator[tuple[Path, str]]:
    """The wheel's libraries go to the environment's root, or with `pip install --target` to a folder on the path."""
    user_base = site.getuserbase() if site.ENABLE_USER_SITE else ""
    for folder in filter(None, (sys.prefix, *sys.path, user_base)):
        files = _files(Path(folder), "lib/libintelocl.so", "Library/bin/intelocl64.dll")
        yield from ((file, "in Intel's wheel") for file in files)


_KNOWN_DRIVERS = (
    (_rocm, "AMD Accelerated Parallel Processing", "amd"),
    (_nvidia, "NVIDIA CUDA", "nvidia"),
    (_intel, "Intel(R) OpenCL", None),
)


def unregistered_drivers(environment: Mapping[str, str], root: Path = Path("/")) -> list[UnregisteredDriver]:
    """The first copy of each known driver, unless a registration names that file, or one was renamed to *.icd.off."""
    registered = {Path(icd.library).resolve() for icd in registered_drivers(environment, root)}
    switched_off = {Path(read_text(file)).name.partition(".")[0] for file in _files(root / _VENDORS, "*.icd.off")}
    drivers = []
    for search, platform, maker in _KNOWN_DRIVERS:
        file, place = next(search(environment, root), (None, ""))
        if file and file.resolve() not in registered and file.name.partition(".")[0] not in switched_off:
            drivers.append(UnregisteredDriver(str(file.absolute()), platform, place, maker))
    return drivers


@contextlib.contextmanager
def loading_only(library: str) -> Iterator[None]:
    """Point this process's loader at one driver, for its first call, which is when it reads these variables.

    Older loaders on Linux know only the first of them, and the loader on Windows only the second.
    """
    with tempfile.TemporaryDirectory(prefix="finbench-") as folder:
        Path(folder, "driver.icd").write_bytes(os.fsencode(library))
        os.environ.update(OCL_ICD_VENDORS=folder, OCL_ICD_FILENAMES=library)
        yield


def platform_handles(library: str) -> set[int]:
    """The addresses of a driver's platforms, asked for as the loader asks. This runs the driver's code."""
    try:
        find_function = ctypes.CDLL(library).clGetExtensionFunctionAddress
    except (OSError, AttributeError):
        return set()
    find_function.restype = ctypes.c_void_p
    if not (address := find_function(b"clIcdGetPlatformIDsKHR")):
        return set()
    list_platforms = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p)(address)
    handles, count = (ctypes.c_void_p * _MOST_PLATFORMS)(), ctypes.c_uint()
    list_platforms(_MOST_PLATFORMS, handles, ctypes.byref(count))
    return set(filter(None, handles))


def load_error(library: str) -> str | None:
    """Why a library won't load, if it won't. Loading runs the driver's code, so call this in a child process."""
    if not library:
        return "the name is empty"
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return None
