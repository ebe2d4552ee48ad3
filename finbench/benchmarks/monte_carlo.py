"""The monte-carlo benchmark."""

import math
from collections.abc import Mapping

import numpy as np

from finbench.benchmarks import one_option
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.benchmarks.one_option import PAYOFFS
from finbench.kernels.arrays import monte_carlo as on_arrays
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    ArrayFunction,
    Benchmark,
    ClosedForm,
    Column,
    Columns,
    Estimate,
    Mean,
    Problem,
    Shape,
    single_step,
)
from finbench.spec.parameters import Choice, Count, Params

# With fewer paying paths, or a heavier tail, the sample's standard error is no guide to the true one.
FEWEST_PAYING_PATHS = 10_000
MOST_DEVIATION = 1
# The error in a sum of 250 draws, and in one draw whose u is rounded near 1, where the root magnifies the logarithm's
# error. fp64 holds every u exactly.
TOLERANCE = {"fp32": (1e-5, 1e-3), "fp64": (4e-14, 0.0)}


def _steps(params: Params) -> int:
    return int(params["steps"])


def _scalars(problem: Problem) -> tuple[np.generic, ...]:
    return np.uint64(problem.seed), np.uint32(_steps(problem.params)), *one_option.scalars(problem)


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.monte_carlo import payoffs

    steps, payoff, is_put = _steps(problem.params), str(problem.params["payoff"]), one_option.is_put(problem)
    terms = one_option.terms(problem)
    return {"payoff": payoffs(indices, seed=problem.seed, steps=steps, payoff=payoff, is_put=is_put, **terms)}


def _relative_tolerance(problem: Problem) -> float:
    """The roundings in the sum of a path's draws grow as the root of the steps, and reach the payoff times the
    deviation. The last term is for a uniform near 1 in fp32, where Box and Muller's root magnifies the logarithm's
    error.
    """
    in_sum, in_one_draw = TOLERANCE[problem.precision]
    steps, deviation = _steps(problem.params), one_option.deviation(problem)
    return in_sum * max(1, math.sqrt(steps / 250)) * max(1, deviation) + in_one_draw * deviation / math.sqrt(steps)


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    return {"payoff": _relative_tolerance(problem) * (one_option.scale(problem) + expected["payoff"])}


def _closed_form(problem: Problem) -> ClosedForm | str:
    from finbench.reference.black_scholes import exercise_probability, price

    if not (terms := one_option.lognormal_terms(problem)):
        return "an arithmetic mean has none"
    if one_option.deviation(problem) > MOST_DEVIATION:
        return f"volatility × sqrt(expiry) is over {MOST_DEVIATION}"
    if problem.size * exercise_probability(one_option.is_put(problem), **terms) < FEWEST_PAYING_PATHS:
        return f"under {FEWEST_PAYING_PATHS:,} paths are expected to pay"
    value = float(price(one_option.is_put(problem), **terms))
    return ClosedForm(value, _relative_tolerance(problem) * (one_option.scale(problem) + value))


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    return one_option.why_misleading(problem, estimates["price"], _relative_tolerance(problem))


def _flops(problem: Problem) -> float:
    """The operations in each step's draw, and in its part of the payoff."""
    in_payoff = {"european": 0, "geometric-asian": 2, "asian": by_precision(problem, 26, 36)}
    return 50 + _steps(problem.params) * (by_precision(problem, 5.25, 37) + in_payoff[str(problem.params["payoff"])])


MONTE_CARLO = Benchmark(
    name="monte-carlo",
    summary="An option's price from simulated paths",
    items="paths",
    default_size=400_000,
    default_precision="fp32",
    parameters=(
        Choice("type", ("put", "call"), "the option's side"),
        # These defaults are FinanceBench's.
        *one_option.parameters(spot=30.0, strike=40.0, rate=0.06),
        Count("steps", 250, 1, 1_000_000, "time steps in a path"),
        Choice("payoff", PAYOFFS, "on the last spot, or the steps' mean"),
    ),
    inputs=(),
    outputs=(Column("payoff", "discounted, in the spot's currency", nonnegative=True),),
    check_params=one_option.check_growth,
    reference=_reference,
    # Each remainder of Philox's four words, on a call that is deep in the money so that every path shows its draws.
    probes=tuple({**one_option.ALWAYS_PAYS, "steps": steps} for steps in (1, 2, 7, 32)),
    tolerances=_tolerances,
    means=(Mean("payoff", "price", one_option.scale, _closed_form),),
    tolerance_text={
        name: f"about {in_sum:g} × (scale + payoff) on each path" for name, (in_sum, _) in TOLERANCE.items()
    },
    why_misleading=_why_misleading,
    work_unit="steps",
    work_per_item=_steps,
    reference_s_per_item=lambda params: (50e-9 if params["payoff"] == "european" else 65e-9) * (_steps(params) + 5),
    flops_per_item=_flops,
    implementations=text_and_numba(
        "monte_carlo",
        gpu_shape=Shape(work_group_size=128, items_per_thread=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=8, vector_width=CPU_VECTOR_WIDTH),
        steps=lambda launch: single_step(launch, *_scalars(launch.problem)),
        variant=lambda params: {"PAYOFF": PAYOFFS.index(str(params["payoff"]))},
        # Longer running sums would outgrow the reduction's tolerance.
        cpu_tunable={"items_per_thread": (1, 4, 16)},
        on_arrays=ArrayFunction(make=on_arrays.payoffs, temporary_bytes=on_arrays.temporary_bytes, own_draws=True),
    ),
)
