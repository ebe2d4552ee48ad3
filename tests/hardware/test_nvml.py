import os
import time
from types import SimpleNamespace

import pytest

from finbench.hardware.sensors import nvml
from support import gpu

NEW, OLD = "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"


class NVMLError(Exception):
    pass


def not_in_the_driver(_):
    raise NVMLError("Function Not Found")


@pytest.mark.parametrize(
    ("functions", "reasons"),
    [
        pytest.param({NEW: lambda _: 0x4}, {"power cap"}, id="old name removed"),
        pytest.param({NEW: lambda _: 0, OLD: lambda _: 0x4}, set(), id="new name first"),
        pytest.param({NEW: not_in_the_driver, OLD: lambda _: 0x20}, {"heat"}, id="old driver"),
        pytest.param({OLD: lambda _: 0x20}, {"heat"}, id="old bindings"),
        pytest.param({NEW: not_in_the_driver}, set(), id="neither"),
    ],
)
def test_throttling_is_read_under_whichever_name_there_is(monkeypatch, functions, reasons):
    library = SimpleNamespace(NVMLError=NVMLError, nvmlDeviceGetHandleByPciBusId=lambda _: "card", **functions)
    monkeypatch.setattr(nvml, "_library", lambda: library)
    assert nvml.NvidiaSensors(gpu("cuda:0", maker="nvidia", pci_address="0000:01:00.0")).throttles() == reasons


@pytest.mark.parametrize(
    ("bits", "core_mhz", "reasons"),
    [(0x4, 1965, {"power cap"}), (0x4, 1980, set()), (0x24, 1980, {"heat"}), (0, 1965, set())],
)
def test_a_power_cap_counts_only_while_the_core_is_under_its_highest_clock(monkeypatch, bits, core_mhz, reasons):
    library = SimpleNamespace(
        NVMLError=NVMLError,
        nvmlDeviceGetHandleByPciBusId=lambda _: "card",
        nvmlDeviceGetCurrentClocksEventReasons=lambda _: bits,
        nvmlDeviceGetClockInfo=lambda _, kind: {1: core_mhz, 2: 2619}[kind],
        nvmlDeviceGetMaxClockInfo=lambda _, kind: {1: 1980, 2: 2619}[kind],
    )
    monkeypatch.setattr(nvml, "_library", lambda: library)
    assert nvml.NvidiaSensors(gpu("cuda:0", maker="nvidia", pci_address="0000:01:00.0")).throttles() == reasons


@pytest.mark.parametrize(
    ("running", "at_work", "age_s", "is_shared"),
    [
        (["own", "other"], "other", 0.1, True),
        (["own", "other"], "other", 5, False),
        (["own", "other"], "own", 0.1, False),
        (["own", "parent"], "parent", 0.1, False),
        (["own"], "other", 0.1, False),
        (["other", "another"], "other", 0.1, False),
    ],
)
def test_a_gpu_is_shared_if_another_program_is_at_work_on_it(monkeypatch, running, at_work, age_s, is_shared):
    pids = {"own": os.getpid(), "parent": os.getppid(), "other": -1, "another": -2}
    sample = SimpleNamespace(pid=pids[at_work], smUtil=80, timeStamp=(time.time() - age_s) * 1e6)
    library = SimpleNamespace(
        NVMLError=NVMLError,
        nvmlDeviceGetHandleByPciBusId=lambda _: "card",
        nvmlDeviceGetComputeRunningProcesses=lambda _: [SimpleNamespace(pid=pids[name]) for name in running],
        nvmlDeviceGetProcessUtilization=lambda *_: [sample],
    )
    monkeypatch.setattr(nvml, "_library", lambda: library)
    assert nvml.NvidiaSensors(gpu("cuda:0", maker="nvidia", pci_address="0000:01:00.0")).is_shared() == is_shared
