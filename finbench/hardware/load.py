"""How much of the machine other programs are using while a case is timed."""

import os
import time

import psutil

from finbench.hardware.sensors.base import Sensors

# A machine is busy if others take this share of the cores that finbench may use. The system counts in hundredths of a
# second, so they must also take so long in all.
BUSY_SHARE, _LEAST_BUSY_S = 0.2, 0.1
_NOT_WORK = ("idle", "iowait", "guest", "guest_nice")


def _others_s() -> tuple[float, int]:
    """The time that this process's cores have given to other processes or other guests; and how many they are."""
    each = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(each))
    cores = [each[core] for core in allowed if core < len(each)] or each
    worked = sum(seconds for core in cores for kind, seconds in core._asdict().items() if kind not in _NOT_WORK)
    return worked - sum(os.times()[:4]), len(cores)


class LoadWatch:
    """Watches for other work on the machine, and adds it up over each `with` block."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._others_s = self._cores_s = 0.0
        self._gpu_was_shared = False

    def __enter__(self) -> None:
        self._start = time.time(), _others_s()[0]

    def __exit__(self, *_: object) -> None:
        (began, before), (now, cores) = self._start, _others_s()
        self._others_s += max(now - before, 0)
        self._cores_s += cores * (time.time() - began)
        self._gpu_was_shared |= self._sensors.is_shared()

    @property
    def share(self) -> float:
        return min(self._others_s / self._cores_s, 1) if self._cores_s > 0 else 0

    @property
    def is_busy(self) -> bool:
        return self._gpu_was_shared or (self.share >= BUSY_SHARE and self._others_s >= _LEAST_BUSY_S)
