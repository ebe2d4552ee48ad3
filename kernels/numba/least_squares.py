"""Levenberg and Marquardt's step within bounds. kernels/lib/least_squares.h explains it."""

from typing import Any

import numpy as np

from finbench.kernels.numba.primitives import compiled


@compiled
def newton_step(best: Any, bounds: Any, sums: Any, damping: Any, change: Any) -> Any:
    """Write the damped Gauss-Newton step to `change`. Returns the fall that it promises, if it is undamped."""
    count, promise = best.size, 0.0
    rows, per_pivot = sums[1:, 1:].copy(), np.empty_like(best)
    for i in range(count):
        change[i] = -sums[0, 1 + i]
        rows[i, i] *= 1 + damping
        for above in range(i):
            factor = rows[above, i] * per_pivot[above]
            change[i] -= factor * change[above]
            for j in range(i, count):
                rows[i, j] -= factor * rows[above, j]
        is_free = best[i] > bounds[i, 0] if sums[0, 1 + i] > 0 else best[i] < bounds[i, 1]
        per_pivot[i] = 1 / rows[i, i] if is_free else 0
        promise += change[i] * change[i] * per_pivot[i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            change[i] -= rows[i, j] * change[j]
        change[i] *= per_pivot[i]
    return promise


@compiled
def next_trial(best: Any, bounds: Any, sums: Any, damping: Any, trial: Any) -> Any:
    """Write the next point to `trial`. Returns the fall in the sum of squares that the linear model foresees there."""
    change, rise = np.empty_like(best), 0.0
    newton_step(best, bounds, sums, damping, change)
    for i in range(best.size):
        trial[i] = min(max(best[i] + change[i], bounds[i, 0]), bounds[i, 1])
        change[i] = trial[i] - best[i]
        slope = sums[0, 1 + i]
        for j in range(i):
            slope += sums[1 + i, 1 + j] * change[j]
        rise += change[i] * (2 * slope + sums[1 + i, 1 + i] * change[i])
    return -rise
