"""The energy of a launch, from a device's running total of joules."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from finbench.backends.context import Pending

SETTLE_S, WINDOW_S = 0.5, 1.5
_POLL_S = 0.005
_IN_FLIGHT = 4

Launcher = Callable[[], Pending]
Counter = Callable[[], float | None]


@dataclass(frozen=True)
class Energy:
    power_w: float
    # The share of the time that a kernel was running. The rest is paid for too.
    busy_share: float
    launch_j: float


def _watch(read_j: Counter, stop: threading.Event, ticks: list[tuple[float, float]]) -> None:
    """Note the time and the value whenever the counter moves."""
    last = read_j()
    while not stop.wait(_POLL_S):
        if (joules := read_j()) is not None and joules != last:
            ticks.append((time.perf_counter(), last := joules))


def _keep_busy(launch: Launcher, queued: deque[Pending], in_flight: int, seconds: float) -> tuple[int, float, float]:
    """Launch back to back for that long, and until one ends. Returns how many did, and the device and wall seconds."""
    start, count, busy_s = time.perf_counter(), 0, 0.0
    while not count or time.perf_counter() < start + seconds:
        queued.append(launch())
        if len(queued) > in_flight:
            busy_s += queued.popleft()()
            count += 1
    return count, busy_s, time.perf_counter() - start


def measure_gpu_energy(launch: Launcher, read_j: Counter) -> Energy | None:
    """A GPU's counter may move only a few times a second, and is slow to read, so another thread times its moves."""
    if read_j() is None:
        return None
    queued: deque[Pending] = deque()
    ticks: list[tuple[float, float]] = []
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(read_j, stop, ticks))
    _keep_busy(launch, queued, _IN_FLIGHT, SETTLE_S)
    watcher.start()
    try:
        count, busy_s, wall_s = _keep_busy(launch, queued, _IN_FLIGHT, WINDOW_S)
    finally:
        stop.set()
        watcher.join()
    for wait in queued:
        wait()
    if len(ticks) < 2:
        return None
    power_w = (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
    return Energy(power_w, busy_s / wall_s, power_w * wall_s / count)


def measure_cpu_energy(launch: Launcher, read_j: Counter) -> Energy | None:
    """A CPU's counter moves every millisecond, so two readings do. A thread to watch it would slow the kernels."""
    if read_j() is None:
        return None
    _keep_busy(launch, deque(), 0, SETTLE_S)
    before = read_j()
    count, busy_s, wall_s = _keep_busy(launch, deque(), 0, WINDOW_S)
    after = read_j()
    if before is None or after is None or after <= before:
        return None
    return Energy((after - before) / wall_s, busy_s / wall_s, (after - before) / count)
