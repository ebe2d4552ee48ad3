"""The energy of a launch, from a device's running total of joules."""

import functools
import threading
import time
from collections import deque
from collections.abc import Callable

from msgspec import structs

from finbench.backends.program import Pending
from finbench.engine.chunk import Chunk
from finbench.records.info import EnergyUse
from finbench.threads import in_background

SETTLE_S, WINDOW_S = 0.5, 1.5
_POLL_S = 0.005
_IN_FLIGHT = 4

StartLaunch = Callable[[], Pending]
ReadJoules = Callable[[], float | None]


def _watch(read_j: ReadJoules, stop: threading.Event, ticks: list[tuple[float, float]]) -> None:
    """Note the time and the value whenever the counter moves."""
    last = read_j()
    while not stop.wait(_POLL_S):
        if (joules := read_j()) is not None and joules != last:
            ticks.append((time.perf_counter(), last := joules))


def _keep_busy(launch: StartLaunch, queued: deque[Pending], in_flight: int, seconds: float) -> tuple[int, float, float]:
    """Launch back to back for that long, and until one ends. Returns how many did, and the device and wall seconds."""
    start, count, busy_s = time.perf_counter(), 0, 0.0
    while not count or time.perf_counter() < start + seconds:
        queued.append(launch())
        if len(queued) > in_flight:
            busy_s += queued.popleft()()
            count += 1
    return count, busy_s, time.perf_counter() - start


def measure_gpu_energy(launch: StartLaunch, read_j: ReadJoules) -> EnergyUse | None:
    """A GPU's counter may move only a few times a second, and is slow to read, so another thread times its moves."""
    if read_j() is None:
        return None
    queued: deque[Pending] = deque()
    ticks: list[tuple[float, float]] = []
    stop = threading.Event()
    _keep_busy(launch, queued, _IN_FLIGHT, SETTLE_S)
    watching = in_background(_watch, read_j, stop, ticks)
    try:
        count, busy_s, wall_s = _keep_busy(launch, queued, _IN_FLIGHT, WINDOW_S)
    finally:
        stop.set()
        watching.result()
    for wait in queued:
        wait()
    if len(ticks) < 2:
        return None
    power_w = (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
    return EnergyUse(power_w, busy_s / wall_s, power_w * wall_s / count)


def measure_cpu_energy(launch: StartLaunch, read_j: ReadJoules) -> EnergyUse | None:
    """A CPU's counter moves every millisecond, so two readings do. A thread to watch it would slow the kernels."""
    if read_j() is None:
        return None
    _keep_busy(launch, deque(), 0, SETTLE_S)
    before = read_j()
    count, busy_s, wall_s = _keep_busy(launch, deque(), 0, WINDOW_S)
    after = read_j()
    if before is None or after is None or after <= before:
        return None
    return EnergyUse((after - before) / wall_s, busy_s / wall_s, (after - before) / count)


def measure_energy(chunk: Chunk) -> EnergyUse | None:
    """A launch's energy, or None if there is no reading. Outside code could keep answers, so its outputs are wiped."""
    context = chunk.executor.context
    measure = measure_cpu_energy if context.device.type == "cpu" else measure_gpu_energy
    energy = measure(functools.partial(chunk.start, poisoned=not chunk.executor.is_built_in), context.sensors.energy_j)
    return energy and structs.replace(energy, meter=context.sensors.meter)
