"""What the benchmarks that use kernels/lib/regression.h share: their limits, windows and certificates."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from finbench.counts import ceil_div
from finbench.errors import InputError
from finbench.spec import CPU_VECTOR_WIDTH, Array, Check, Launch, Params, Problem, Shape
from finbench.threads import map_on_threads

# As in the kernels, a term is dropped if the earlier terms explain all but this share of its sum of squares.
DEPENDENT = {"fp32": 1e-4, "fp64": 1e-10}
MOST_STEPS = 50_000
# The share of a price that exercising by a fitted rule may lose, before the estimate counts as misleading.
USUAL_BIAS = 0.01
CPU_SHAPE = Shape(work_group_size=1, items_per_thread=64, vector_width=CPU_VECTOR_WIDTH)
# A thread's sums must stay short, and a work-group's must fit the least local memory that OpenCL allows.
CPU_TUNABLE = {"items_per_thread": (16, 64), "work_group_size": (1,)}
GPU_TUNABLE = {"work_group_size": (32, 64, 128), "items_per_thread": (2, 4, 8, 16), "vector_width": (1,)}
TOLERANCE_TEXT = (
    "by certificate: each date's fit is least squares, and each payoff follows from the fits, up to rounding"
)
# The regression sums x⁶, which must not overflow fp32.
_MOST_MONEYNESS = 1e5
_MOST_DISCOUNTING = 10
_NO_LIMIT = 1e30
# In shorter blocks Python's overhead dominates, and in longer ones the temporary arrays don't fit the cache.
_FEWEST_BLOCK_PATHS, _MOST_BLOCK_PATHS = 2000, 5000


def side_of(params: Params) -> int:
    """1 for a call and -1 for a put."""
    return -1 if params["type"] == "put" else 1


def check_range(params: Params, volatility: float, may_overflow: bool) -> None:
    """Refuse parameters under which the discounting or the regression's sums would overflow."""
    spot, strike, expiry, rate, dividend = (float(params[n]) for n in ("spot", "strike", "expiry", "rate", "dividend"))
    if abs(rate * expiry) > _MOST_DISCOUNTING:
        raise InputError(
            f"rate × expiry must be within ±{_MOST_DISCOUNTING} for early exercise, not {rate * expiry:g}."
        )
    highest_log_moneyness = (
        math.log(spot / strike) + max(rate - dividend, 0) * expiry + 5 * volatility * math.sqrt(expiry)
    )
    if may_overflow and highest_log_moneyness > math.log(_MOST_MONEYNESS):
        raise InputError(
            f"With these parameters the spot could pass {_MOST_MONEYNESS:,.0f} times the strike, where the regression "
            "would overflow. Lower the spot, the volatility or the expiry."
        )


def window(side: int, rate: float, dividend: float, dt: float) -> tuple[float, float]:
    """The range of x in which exercise pays more than the next date's payoff on the forward, discounted.

    Waiting is worth at least that, by Jensen's inequality. So a call with no dividend is never exercised early.
    """
    # Exercise pays more where slope × x > threshold.
    slope, threshold = -math.expm1(-dividend * dt), side * (math.expm1(-dividend * dt) - math.expm1(-rate * dt))
    if not slope:
        return 0, _NO_LIMIT if threshold < 0 else 0
    edge = min(max(threshold / slope, 0), _NO_LIMIT)
    return (edge, _NO_LIMIT) if slope > 0 else (0, edge)


def groups_per_plane(launch: Launch) -> int:
    """How many work-groups simulate one plane of paths. See PATHS_PER_THREAD in kernels/lib/paths.h."""
    shape = launch.shape
    return launch.tiles * (shape.items_per_thread if shape and shape.vector_width == 1 else 1)


def in_blocks(size: int, function: Callable[[slice], object], threads: int) -> None:
    """Simulate paths in blocks, as many for each thread."""
    threads = min(threads, ceil_div(size, _FEWEST_BLOCK_PATHS))
    length = ceil_div(size, threads * ceil_div(size, threads * _MOST_BLOCK_PATHS))
    blocks = (slice(start, min(start + length, size)) for start in range(0, size, length))
    list(map_on_threads(function, blocks, threads))


def certified(
    problem: Problem,
    states: Array,
    errors: Array,
    strikes: Array,
    window: Array,
    fits: Array,
    payoffs: Array,
    where: str = "",
) -> tuple[Array, Array, list[Check]]:
    """Check one scenario's fits and payoffs, as the device gave them, against the reference's paths.

    `strikes` are discounted from each date. The result is the expected payoffs, their tolerances, and further checks.
    """
    from finbench.reference.certificate import Rounding, walk_back

    limits = np.finfo(problem.real)
    # A thread adds up to 64 paths in a row, and then one in every 512 or more of the tiles' sums.
    rounding = Rounding(float(limits.eps), (64 + problem.size / 512) * float(limits.eps), DEPENDENT[problem.precision])
    with np.errstate(all="ignore"):
        walk = walk_back(states, errors, strikes, window, fits.astype(np.float64), rounding)
    slack = walk.slack + 32 * float(limits.eps) * walk.high + float(limits.tiny)
    date = int(walk.misfits.argmax())
    misfit = f"distance from least squares of the fit{where} on date {date + 1}, over rounding's,"
    flipped = (abs(payoffs - walk.payoffs) > 2 * slack).sum()
    checks = [
        Check(misfit, walk.misfits[date], 0, 1),
        Check(f"number of paths{where} that took the other side of a tie", flipped, 0, 5 + problem.size / 100),
    ]
    return np.clip(np.nan_to_num(payoffs.astype(np.float64)), walk.low, walk.high), slack, checks
