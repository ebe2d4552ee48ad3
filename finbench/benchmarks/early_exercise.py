"""What the benchmarks that use kernels/lib/regression.h share: their limits, launch shapes and windows."""

from __future__ import annotations

import math

from finbench.errors import InputError
from finbench.spec import CPU_VECTOR_WIDTH, Launch, Params, Shape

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
