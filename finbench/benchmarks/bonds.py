"""The bonds benchmark.

The kernels use Newton's method on ln(value/price) in ln(1 + yield/frequency), which is convex and needs no bracket.
They sum equal periods as a geometric series. Unequal periods repeat every four years, so they walk through one such
cycle.
"""

import numpy as np

from finbench.benchmarks import bond_books
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.reference.bonds import solve
from finbench.spec import Array, Benchmark, Column, Columns, Params, Problem, Shape

OUTCOMES = ("ok", "no-yield", "not-converged")
OUTPUTS = (
    Column("yield", "a year, compounded at the coupon's frequency"),
    Column("accrued", "interest at settlement, per 100"),
    Column("dirty_price", "repriced from the yield"),
    Column("model_clean_price", "dirty_price less accrued"),
    Column("outcome", ", ".join(OUTCOMES), labels=OUTCOMES),
)
GPU_SHAPE, CPU_SHAPE = Shape(work_group_size=128, items_per_thread=1), Shape(work_group_size=1, items_per_thread=256)
# The relative error of a short formula, and that which each period of discounting can add.
# In fp32 a kernel must keep the second from adding up, or a long bond's yield would lose two digits.
TOLERANCE = {"fp32": (1.5e-6, 0.0), "fp64": (4e-15, 4e-16)}
# The relative error in a bond's value from which one more Newton step ends the solve.
_CLOSE = {"fp32": 1e-4, "fp64": 1e-9}
_NEED_A_YIELD = ("yield", "dirty_price", "model_clean_price")


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    bonds, settlement = bond_books.as_bonds(inputs), bond_books.as_dates(inputs["settlement"])
    return solve(bonds, settlement, inputs["clean_price"], bond_books.is_simple(problem.params))[0]


def reference_s_per_item(params: Params) -> float:
    return 4e-6 if params["dataset"] == "financebench" else 25e-6


def _error_in_value(problem: Problem, expected: Columns) -> Array:
    """The relative error in a bond's value at its yield. Its terms allow for:

    - the coupons, the accrued interest and the logarithm;
    - the rounding of each flow's exponent, which follows the duration in periods;
    - in fp64, a rounding in each period. An fp32 kernel must keep these from adding up, as Kahan's summation does;
    - a period's discount factor held as its difference from 1, which cancels at a huge yield;
    - twice the error that the last Newton step leaves, which matters only if nearly all the value is due at once.
    """
    rounding, each_period = TOLERANCE[problem.precision]
    log_growth, duration = expected["log_growth"], expected["duration"]
    with np.errstate(all="ignore"):
        in_exponents = (rounding * np.abs(log_growth) + each_period) * duration
        in_discount_factor = 2 * float(np.finfo(problem.real).eps) * -np.expm1(-np.maximum(log_growth, 0))
        after_last_step = (_CLOSE[problem.precision] / duration) ** 2 * expected["convexity"]
        error = in_exponents + in_discount_factor * expected["per_discount_factor"] + after_last_step
        growth = expected["simple_growth"]
        error = np.where(np.isnan(growth), error, float(np.finfo(problem.real).eps) / growth)
    return rounding + np.where(np.isfinite(expected["yield"]), error, 0)


def reconcile(
    problem: Problem, inputs: Columns, expected: Columns, got: Columns, need_a_yield: tuple[str, ...] = ()
) -> Columns:
    """A yield that is too large for the precision to hold, or to solve for, may be `not-converged`."""
    is_huge = expected["yield"] > float(np.finfo(problem.real).max) / 4
    may_give_up = is_huge | (_error_in_value(problem, expected) > _CLOSE[problem.precision])
    gave_up = may_give_up & (got["outcome"] == OUTCOMES.index("not-converged"))
    blanked = {name: np.where(gave_up, np.nan, expected[name]) for name in (*_NEED_A_YIELD, *need_a_yield)}
    return {**expected, **blanked, "outcome": np.where(gave_up, got["outcome"], expected["outcome"])}


def tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    rounding, _ = TOLERANCE[problem.precision]
    in_value, dirty_price = _error_in_value(problem, expected), inputs["clean_price"] + expected["accrued"]
    with np.errstate(all="ignore"):
        in_yield = np.where(
            np.isnan(expected["simple_growth"]),
            in_value / expected["duration"] * (inputs["frequency"] + expected["yield"]),
            rounding * expected["simple_growth"] * inputs["frequency"] / expected["simple_periods"],
        )
    return {
        "yield": in_yield + rounding * np.abs(expected["yield"]),
        "accrued": rounding * dirty_price,
        "dirty_price": in_value * dirty_price,
        "model_clean_price": in_value * dirty_price,
    }


def flops_of(problem: Problem) -> float:
    """A bond's mean operations in the market dataset. They depend on its coupons, so other books have no count."""
    return by_precision(problem, 320, 560) if problem.params["dataset"] == "market" else 0


BONDS = Benchmark(
    name="bonds",
    summary="Bond yields from prices and dates",
    items="bonds",
    default_size=1_000_000,
    default_precision="fp64",
    parameters=(bond_books.DATASET, bond_books.FINAL_PERIOD),
    inputs=bond_books.COLUMNS,
    outputs=OUTPUTS,
    generate=bond_books.generate,
    rules=bond_books.RULES,
    reference=_reference,
    reconcile=reconcile,
    tolerances=tolerances,
    reference_s_per_item=reference_s_per_item,
    tolerance_text={
        name: f"{rounding:g} × price, more if long or deeply discounted, carried through each formula"
        for name, (rounding, _) in TOLERANCE.items()
    },
    flops_per_item=flops_of,
    implementations=text_and_numba("bonds", GPU_SHAPE, CPU_SHAPE, variant=bond_books.variant),
)
