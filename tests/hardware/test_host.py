import os
import subprocess
import sys
from pathlib import Path

import pytest

from finbench.hardware import host
from support import write_files

MIB = 2**20


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.fixture
def control_groups(monkeypatch):
    """Sets up a machine of 16 cores, from this process's list of groups and the groups' files."""

    def set_up(listed, files):
        write_files({"own": listed, **files})
        monkeypatch.setattr(host, "_CGROUP", Path.cwd())
        monkeypatch.setattr(host, "_OWN_CGROUPS", Path("own"))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)

    return set_up


@pytest.mark.parametrize(
    ("listed", "files", "cores"),
    [
        ("0::/job", {"job/cpu.max": "250000 100000"}, 3),
        ("0::/job", {"job/cpu.max": "max 100000"}, 16),
        ("3:cpu:/job", version_1("cpu/job", 200_000), 2),
        ("3:cpu:/job", version_1("cpu/job", -1), 16),
        ("3:cpu,cpuacct:/job\n0::/job", version_1("cpu,cpuacct/job", 50_000), 1),
        ("3:cpuacct,cpu:/job", version_1("cpu/job", 400_000), 4),
        ("3:cpu:/job/step", version_1("cpu/job", 300_000) | version_1("cpu/job/step", -1), 3),
        # A container sees its own group as the root, and the host's name for it in the list.
        ("3:cpu,cpuacct:/docker/abc", version_1("cpu,cpuacct", 500_000), 5),
        ("4:cpuset:/other\n3:cpu:/job", version_1("cpu/other", 100_000), 16),
    ],
)
def test_a_control_groups_quota_limits_the_cores(control_groups, listed, files, cores):
    control_groups(listed, files)
    assert host.usable_cores() == cores


@pytest.mark.parametrize(("used", "available"), [(400, 600), (1100, 0)])
def test_a_control_groups_limit_less_its_use_limits_the_memory(control_groups, used, available):
    files = {"memory/job/memory.limit_in_bytes": 1000, "memory/job/memory.stat": f"total_rss {used}"}
    control_groups("5:memory:/job", files)
    assert host.available_memory_bytes() == available


UNDER_A_LIMIT = """
import mmap, re, resource, sys
from pathlib import Path
from finbench.hardware.host import available_memory_bytes

kind, field = getattr(resource, sys.argv[1]), sys.argv[2]
mapped = 1024 * int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(kind, (mapped + 100 * 2**20, resource.getrlimit(kind)[1]))
before = available_memory_bytes()
held = mmap.mmap(-1, 60 * 2**20, flags=mmap.MAP_PRIVATE)
print(before, available_memory_bytes())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limits are read only on Linux")
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_a_ulimit_less_what_is_mapped_limits_the_memory(limit, field):
    printed = subprocess.check_output([sys.executable, "-c", UNDER_A_LIMIT, limit, field], text=True)
    assert [int(word) / MIB for word in printed.split()] == pytest.approx([100, 40], abs=4)


def test_the_version_of_intels_runtime_is_recorded(monkeypatch):
    monkeypatch.setattr(host, "package_version", {"intel-opencl-rt": "2026.1"}.get)
    assert host.package_versions()["intel-opencl-rt"] == "2026.1"


def arm_cpuinfo(*cores, model=""):
    return "\n".join(
        f"processor\t: {n}\n{model}BogoMIPS\t: 2000.00\nCPU implementer\t: {implementer}\nCPU architecture: 8\n"
        f"CPU variant\t: 0x0\nCPU part\t: {part}\nCPU revision\t: 0\n"
        for n, (implementer, part) in enumerate(cores)
    )


X86 = "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7763\n"
V2, X925, A725 = ("0x41", "0xd4f"), ("0x41", "0xd85"), ("0x41", "0xd87")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such files")
@pytest.mark.parametrize(
    ("text", "soc_id", "name", "vendor"),
    [
        (X86, "", "AMD EPYC 7763", "AuthenticAMD"),
        (arm_cpuinfo(V2, V2), "", "Arm Neoverse-V2", "Arm"),
        (arm_cpuinfo(V2, V2), "jep106:036b:0241", "NVIDIA Grace (Arm Neoverse-V2)", "Arm"),
        (arm_cpuinfo(A725, X925, A725), "", "Arm Cortex-X925 + Arm Cortex-A725", "Arm"),
        (arm_cpuinfo(("0xc0", "0xac3")), "", "Ampere-1", "Ampere"),
        (arm_cpuinfo(("0x41", "0xd42"), model="model name\t: ARMv8 Processor rev 1\n"), "", "Arm Cortex-A78AE", "Arm"),
        (arm_cpuinfo(("0x4e", "0x010")), "", "NVIDIA part 0x010", "NVIDIA"),
        ("processor\t: 0\ncpu\t\t: POWER9, altivec supported\n", "", "POWER9, altivec supported", ""),
    ],
)
def test_a_cpu_is_named_from_its_own_architectures_fields(monkeypatch, text, soc_id, name, vendor):
    write_files({"cpuinfo": text, "soc_id": soc_id})
    monkeypatch.setattr(host, "_CPUINFO", Path("cpuinfo"))
    monkeypatch.setattr(host, "_SOC_ID", Path("soc_id"))
    monkeypatch.setattr(host, "cpu_name", host.cpu_name.__wrapped__)
    device = host.cpu_device("numpy", "NumPy", "2")
    assert (device.name, device.vendor) == (name, vendor)
