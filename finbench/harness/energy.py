"""The energy of a launch, from a counter that moves only a few times a second."""

import time
from collections.abc import Callable

from finbench.backends.base import Pending

WINDOW_S = 1.5
_BATCH_S = 0.02
_MOST_IN_BATCH = 400
_PATIENCE_S = 10


def joules_per_launch(
    launch: Callable[[], Pending],
    launch_s: float,
    read_j: Callable[[], float | None],
    clock: Callable[[], float] = time.perf_counter,
) -> float | None:
    """Launch back to back, and count the launches between two moments at which the counter moved."""
    batch = max(1, min(_MOST_IN_BATCH, int(_BATCH_S / launch_s)))
    last_j, done = read_j(), 0
    if last_j is None:
        return None
    ticks: list[tuple[float, int, float]] = []
    give_up = clock() + _PATIENCE_S + 4 * launch_s
    running = [launch() for _ in range(batch)]
    # The first two ticks are dropped: they include time before the device was busy.
    while (len(ticks) < 4 or ticks[-1][0] - ticks[2][0] < WINDOW_S) and clock() < give_up:
        # The next batch is queued first, so that the device works while the counter is read.
        finishing, running = running, [launch() for _ in range(batch)]
        finishing[-1]()
        done += batch
        if (now_j := read_j()) is not None and now_j != last_j:
            ticks.append((clock(), done, last_j := now_j))
    running[-1]()
    return (ticks[-1][2] - ticks[2][2]) / (ticks[-1][1] - ticks[2][1]) if len(ticks) >= 4 else None
