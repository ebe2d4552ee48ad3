"""The CPU and its memory, and the two devices that they make."""

import contextlib
import functools
import math
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from finbench.hardware import cpuinfo
from finbench.hardware.device import Device, Probe
from finbench.version import VERSION

_PACKAGES = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "pyopencl",
    "pocl-binary-distribution",
    "intel-opencl-rt",
    "cuda-core",
    "cuda-bindings",
    "mpi4py",
)
_CPUINFO = Path("/proc/cpuinfo")
_SOC_ID = Path("/sys/devices/soc0/soc_id")
_CGROUP = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def read_text(path: Path) -> str:
    """A system file's text, or nothing if it is missing or unreadable."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def package_version(name: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def package_versions() -> dict[str, str]:
    return {"finbench": VERSION} | {name: version for name in _PACKAGES if (version := package_version(name))}


@functools.cache
def cpu_name() -> str:
    name = cpuinfo.name_in(read_text(_CPUINFO), read_text(_SOC_ID))
    with contextlib.suppress(OSError):
        if sys.platform == "darwin":
            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            name = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        elif sys.platform == "win32":
            import winreg

            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") as key:
                name = winreg.QueryValueEx(key, "ProcessorNameString")[0]
    return name.strip() or platform.processor() or platform.machine()


@functools.cache
def cpu_identity() -> str:
    """The CPU's name and its instruction sets. A virtual machine may give one name to several generations."""
    listed = re.search(r"^(flags|Features).*", read_text(_CPUINFO), re.MULTILINE)
    return f"{cpu_name()} {listed[0] if listed else ''}"


def _control_groups(controller: str) -> list[Path]:
    """This process's control group and those above it, where containers and Slurm set their limits."""
    folders = []
    for line in read_text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            # Version 1 may list "cpuacct,cpu" for a mount named "cpu,cpuacct", to which "cpu" is a link.
            mounts = {controllers, controller} if controllers else {""}
            folders += [_CGROUP / mount / folder for mount in mounts for folder in (own, *own.parents)]
    return folders


def usable_cores() -> int:
    """The hardware threads that this process may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        version_1 = f"{read_text(group / 'cpu.cfs_quota_us')} {read_text(group / 'cpu.cfs_period_us')}"
        # With no quota, the first word is "max" or -1.
        if quota := re.fullmatch(r"(\d+) (\d+)", read_text(group / "cpu.max") or version_1):
            cores = min(cores, math.ceil(int(quota[1]) / int(quota[2])))
    return cores


def _room_under_ulimits() -> list[int]:
    """The bytes that this process may still map under `ulimit -v` and `ulimit -d`, for each that is set."""
    rooms = []
    if sys.platform == "linux":
        process = psutil.Process()
        mapped = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, mapped.vms), (psutil.RLIMIT_DATA, mapped.data)):
            limit, _ = process.rlimit(resource)
            if limit != psutil.RLIM_INFINITY:
                rooms.append(limit - used)
    return rooms


def available_memory_bytes() -> int:
    available = min([psutil.virtual_memory().available, *_room_under_ulimits()])
    for group in _control_groups("memory"):
        limit = read_text(group / "memory.max") or read_text(group / "memory.limit_in_bytes")
        if limit.isdigit():
            # The group's own usage figure counts file cache, which the kernel gives back on demand.
            used = re.search(r"^(?:anon|total_rss) (\d+)", read_text(group / "memory.stat"), re.MULTILINE)
            available = min(available, int(limit) - (int(used[1]) if used else 0))
    return max(available, 0)


def cpu_device(backend: str, title: str, version: str, **fields: Any) -> Device:
    facts = {"compute_units": usable_cores(), "memory_bytes": psutil.virtual_memory().total, **fields}
    return Device(backend, backend, cpu_name(), "cpu", cpuinfo.vendor_in(read_text(_CPUINFO)), title, version, **facts)


def probe_cpu(backend: str, title: str, **fields: Any) -> Probe:
    """The one device of a backend that has no driver to load, and is named after its package."""
    version = package_version(backend) or ""
    return Probe(backend, (cpu_device(backend, title, version, **fields),), notes=(f"{title} {version}",))
