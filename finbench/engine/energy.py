"""The energy of a launch, from a counter that moves only a few times a second and is slow to read."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from finbench.backends.context import Pending

SETTLE_S, WINDOW_S = 0.5, 1.5
_POLL_S = 0.005
_IN_FLIGHT = 4


@dataclass(frozen=True)
class Energy:
    power_w: float
    # The share of the time that a kernel was running. The rest is paid for too.
    busy_share: float
    launch_j: float


def _watch(read_j: Callable[[], float | None], stop: threading.Event, ticks: list[tuple[float, float]]) -> None:
    """Note the time and the value whenever the counter moves."""
    last = read_j()
    while not stop.wait(_POLL_S):
        if (joules := read_j()) is not None and joules != last:
            ticks.append((time.perf_counter(), last := joules))


def _keep_busy(launch: Callable[[], Pending], queued: deque[Pending], seconds: float) -> tuple[int, float, float]:
    """Launch back to back for that long. Returns how many ended, their device seconds, and the wall seconds."""
    start, count, busy_s = time.perf_counter(), 0, 0.0
    while time.perf_counter() < start + seconds:
        queued.append(launch())
        if len(queued) > _IN_FLIGHT:
            busy_s += queued.popleft()()
            count += 1
    return count, busy_s, time.perf_counter() - start


def measure_energy(launch: Callable[[], Pending], read_j: Callable[[], float | None]) -> Energy | None:
    if read_j() is None:
        return None
    queued: deque[Pending] = deque()
    ticks: list[tuple[float, float]] = []
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(read_j, stop, ticks))
    _keep_busy(launch, queued, SETTLE_S)
    watcher.start()
    try:
        count, busy_s, wall_s = _keep_busy(launch, queued, WINDOW_S)
    finally:
        stop.set()
        watcher.join()
    for wait in queued:
        wait()
    if len(ticks) < 2 or not count:
        return None
    power_w = (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
    return Energy(power_w, busy_s / wall_s, power_w * wall_s / count)
