"""The libor benchmark."""

from collections.abc import Mapping

import numpy as np

from finbench.benchmarks import misleading
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.reference import libor
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    Benchmark,
    Choice,
    Column,
    Columns,
    Estimate,
    Mean,
    Number,
    Params,
    Problem,
    Shape,
    Table,
    single_step,
)

_RATES = 80
# In epsilons: what a reset's exponential and product can add to a rate's relative error, and the payoff's products.
_EACH_STEP, _IN_PAYOFF = 2, 16


def _has_greeks(params: Params) -> bool:
    return params["greeks"] == "all"


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    """The outputs, and bounds on their rounding.

    Each reset adds to a rate's relative error 2 machine epsilons, its draw's error, and the other rates' effect on the
    drift. The discount factors' relative error follows from those. The value may be off by that share of the discounted
    notional of the swaptions that may pay, and a delta by that and twice the largest rate's, of its terms' sizes.
    """
    from finbench.reference.monte_carlo import draw_error, normals

    volatilities, epsilon = problem.tables["volatilities"].astype(np.float64), float(np.finfo(problem.real).eps)
    draws = normals(problem.seed, indices, libor.RESETS).T
    history = libor.evolve(np.full((_RATES, len(indices)), problem.rounded("forward")), volatilities, draws)
    rates = history[-1]
    value, (notional, _, swaps) = libor.value(rates), libor.swaps(rates)

    # The draws' errors are independent, so a quarter of their sum bounds them.
    errors = libor.rate_errors(history, volatilities, draw_error(draws, epsilon) / 4, _EACH_STEP * epsilon)
    in_discounts = (errors * libor.TENOR * rates / (1 + libor.TENOR * rates)).sum(axis=0) + _IN_PAYOFF * epsilon
    may_pay, must_pay = swaps > -in_discounts, swaps > in_discounts
    at_stake = notional * may_pay.sum(axis=0)
    found = {"value": value, "value_error": in_discounts * at_stake}
    if not _has_greeks(problem.params):
        return found
    sure, tied = (libor.swap_slopes(rates, which) for which in (must_pay, may_pay & ~must_pay))
    sizes = sure + tied - libor.discount_slopes(rates, at_stake)
    slopes = np.array([sure + libor.discount_slopes(rates, value), tied, sizes])
    low, more, size = (each.T for each in libor.back(history, volatilities, slopes))
    relative = 2 * errors.max(axis=0) + in_discounts
    return found | {"delta": low, "low": low, "high": low + more, "delta_error": relative[:, np.newaxis] * size}


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """A swaption within rounding of its strike may count or not, and counting only ever raises a delta."""
    if "delta" not in got:
        return expected
    return {**expected, "delta": np.clip(np.nan_to_num(got["delta"]), expected["low"], expected["high"])}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    # Where rates soar, discounts underflow.
    floor = float(np.sqrt(np.finfo(problem.real).tiny))
    return {column.name: expected[f"{column.name}_error"] + floor for column in problem.outputs}


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    return misleading.few_paths_pay(estimates["value"], problem.rounded("volatility") > 0)


def _flops(problem: Problem) -> float:
    """The operations in each rate's step at each reset that it meets, forward and, for the deltas, back."""
    steps = sum(min(rate, _RATES // 2) for rate in range(_RATES))
    backward = by_precision(problem, 16, 55) if _has_greeks(problem.params) else 0
    return steps * (by_precision(problem, 10, 46) + backward)


LIBOR = Benchmark(
    name="libor",
    summary="A swaption portfolio's deltas, by adjoint",
    items="paths",
    default_size=96_000,
    default_precision="fp32",
    parameters=(
        Number("forward", 0.05, 1e-4, 0.2, "every forward rate at first; 0.05 is 5%"),
        # Past this a rate can overflow fp32, since each one's drift grows with the others.
        Number("volatility", 0.2, 0, 0.35, "every rate's, a year"),
        Choice("greeks", ("all", "none"), "with none, only the value"),
    ),
    tables=(
        Table(
            "volatilities",
            "by the resets that a rate has left",
            lambda p: np.full(_RATES, p.params["volatility"], float),
        ),
    ),
    outputs=(
        Column("value", "the portfolio's, discounted", nonnegative=True),
        Column("delta", "its change per 1.0 of each rate", shape=lambda p: (_RATES if _has_greeks(p.params) else 0,)),
    ),
    reference=_reference,
    reconcile=_reconcile,
    tolerances=_tolerances,
    # So high a forward puts every swaption in the money, so that every path shows all its rates.
    probes=({"forward": 0.12, "volatility": 0.1},),
    reference_s_per_item=lambda params: 200e-6 if _has_greeks(params) else 80e-6,
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"), f"{_EACH_STEP} epsilons for each rate and reset, carried along each path"
    ),
    means=(
        Mean("value", "value", lambda problem: 100),
        Mean("delta", lambda problem: [f"delta_{i}" for i in range(_RATES)], lambda problem: 100),
    ),
    why_misleading=_why_misleading,
    flops_per_item=_flops,
    implementations=text_and_numba(
        "libor",
        gpu_shape=Shape(work_group_size=128, items_per_thread=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=4, vector_width=CPU_VECTOR_WIDTH),
        steps=lambda launch: single_step(
            launch, np.uint64(launch.problem.seed), launch.problem.real(launch.problem.params["forward"])
        ),
        variant=lambda params: {"GREEKS": int(_has_greeks(params))},
        gpu_tunable={"work_group_size": (32, 64, 128, 256), "items_per_thread": (1,), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1, 4), "work_group_size": (1,)},
    ),
)
