"""Optional readings from NVIDIA's management library. Each is empty where the library or the reading is missing."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psutil

from finbench.hardware.host import package_version
from finbench.hardware.install import pip
from finbench.hardware.sensors.base import NO_ADDRESS, Sensors

Reading = TypeVar("Reading")

# NVML's bits for a clock held below what was asked of it. The others mean idle, or a setting that the user chose.
_POWER_CAP = 0x04
_THROTTLES = {_POWER_CAP: "power cap", 0x08: "hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "power brake"}
# NVML's numbers for the clocks.
_CLOCKS = {"core": 1, "memory": 2}


@functools.cache
def _library() -> Any:
    try:
        import pynvml

        pynvml.nvmlInit()
    except Exception:
        return None
    return pynvml


def _read(reading: Callable[[Any], Reading]) -> Reading | None:
    if nvml := _library():
        try:
            return reading(nvml)
        except nvml.NVMLError:
            pass
    return None


def driver_version() -> str | None:
    return _read(lambda nvml: str(nvml.nvmlSystemGetDriverVersion()))


class NvidiaSensors(Sensors):
    @functools.cached_property
    def _gpu(self) -> Any:
        address = self._device.pci_address
        return _read(lambda nvml: nvml.nvmlDeviceGetHandleByPciBusId(address)) if address else None

    def _ask(self, query: str, *arguments: int) -> Any:
        if self._gpu is None or not hasattr(_library(), query):
            return None
        return _read(lambda nvml: getattr(nvml, query)(self._gpu, *arguments))

    def free_memory_bytes(self) -> int | None:
        memory = self._ask("nvmlDeviceGetMemoryInfo")
        return None if memory is None else int(memory.free)

    def clocks_mhz(self) -> dict[str, int]:
        clocks = {name: self._ask("nvmlDeviceGetClockInfo", kind) for name, kind in _CLOCKS.items()}
        return {name: mhz for name, mhz in clocks.items() if mhz is not None}

    def _is_at_highest_clock(self) -> bool:
        highest = self._ask("nvmlDeviceGetMaxClockInfo", _CLOCKS["core"])
        return highest is not None and self._ask("nvmlDeviceGetClockInfo", _CLOCKS["core"]) == highest

    def throttles(self) -> set[str]:
        """What is holding the clocks down at this moment."""
        bits = self._ask("nvmlDeviceGetCurrentClocksEventReasons")
        if bits is None:
            # Drivers before 535 have only this name for it.
            bits = self._ask("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        # After a sustained load, the driver can go on naming the cap when it no longer slows anything.
        if bits & _POWER_CAP and self._is_at_highest_clock():
            bits ^= _POWER_CAP
        return {reason for bit, reason in _THROTTLES.items() if bits & bit}

    def is_shared(self) -> bool:
        """Whether a program that is still on the GPU, and isn't one of this run's, ran kernels in the last second."""
        running = {process.pid for process in self._ask("nvmlDeviceGetComputeRunningProcesses") or ()}
        if len(running) < 2:
            return False
        since_us = int((time.time() - 1) * 1e6)
        samples = self._ask("nvmlDeviceGetProcessUtilization", since_us) or ()
        at_work = running & {sample.pid for sample in samples if sample.smUtil >= 5 and sample.timeStamp >= since_us}
        ours = {os.getppid(), *(process.pid for process in psutil.Process(os.getppid()).children())}
        # In some containers the driver's ids aren't the container's, and there is no telling whose they are.
        return os.getpid() in running and bool(at_work - ours)

    def energy_j(self) -> float | None:
        """The whole board's joules since the driver loaded."""
        millijoules = self._ask("nvmlDeviceGetTotalEnergyConsumption")
        return None if millijoules is None else float(millijoules) / 1000

    def why_no_energy(self) -> str | None:
        if not self._device.pci_address:
            return NO_ADDRESS
        if not package_version("nvidia-ml-py"):
            return f"It needs NVIDIA's management library:\n    {pip('install', 'nvidia-ml-py')}"
        return None
