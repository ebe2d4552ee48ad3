"""The greeks benchmark."""

import numpy as np

from finbench.benchmarks import options
from finbench.benchmarks.black_scholes import TOLERANCE
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.kernels.arrays.options import greeks
from finbench.spec import CPU_VECTOR_WIDTH, Array, ArrayFunction, Benchmark, Column, Columns, Problem, Shape

# A density below this may underflow on its way to a result.
_LEAST_DENSITY = {"fp32": 1e-20, "fp64": 1e-250}


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference import greeks as reference

    return reference.greeks(**options.terms(inputs))


def _errors(distance: Array, slack: Array, deviation: Array, rounding: float) -> tuple[Array, Array]:
    """The errors in N(d) and N'(d), at d = distance / deviation, where the distance may be out by `slack`."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # The nearest to 0 that d could be. With no deviation, that is 0 at the kink and infinite elsewhere.
        d = np.where(np.abs(distance) > slack, (np.abs(distance) - slack) / deviation, 0)
        shift, bell = slack / deviation, np.exp(-(d**2) / 2)
        in_cdf = np.where(bell > 0, np.minimum(1, shift * bell), 0)
        in_density = np.where(bell > 0, bell * np.minimum(1, rounding * (2 + d**2) + shift * (1 + d + shift)), 0)
    return rounding + in_cdf, in_density


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """Each Greek's formula, with the errors of N and N' for them, every term positive, and no discount under 1."""
    rounding = TOLERANCE[problem.precision]
    spot, strike, expiry, rate, dividend, volatility = (inputs[column.name] for column in options.COLUMNS[1:])
    growth, cash = np.maximum(1, np.exp(-dividend * expiry)), strike * np.maximum(1, np.exp(-rate * expiry))
    asset, deviation = spot * growth, volatility * np.sqrt(expiry)
    log_ratio, drift = np.log(spot / strike), (rate - dividend) * expiry
    # The two terms can be large and cancel.
    moneyness, slack = log_ratio + drift, rounding * np.maximum(1, (np.abs(log_ratio) + np.abs(drift)) / 4)
    in_cdf_1, in_density = _errors(moneyness + deviation**2 / 2, slack, deviation, rounding)
    in_cdf_2, _ = _errors(moneyness - deviation**2 / 2, slack, deviation, rounding)
    in_density = in_density + _LEAST_DENSITY[problem.precision]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        in_gamma = np.where(deviation > 0, growth * in_density / deviation / spot, 0)
        in_decay = np.where(deviation > 0, in_density * volatility / (2 * np.sqrt(expiry)), 0)
    bounds = {
        "price": rounding * options.scale(inputs),
        "delta": growth * in_cdf_1,
        "gamma": in_gamma,
        "vega": asset * in_density * np.sqrt(expiry),
        "theta": asset * (in_decay + np.abs(dividend) * in_cdf_1) + np.abs(rate) * cash * in_cdf_2,
        "rho": expiry * cash * in_cdf_2,
    }
    return {name: bound + float(np.finfo(problem.real).tiny) for name, bound in bounds.items()}


GREEKS = Benchmark(
    name="greeks",
    summary="European option prices and sensitivities",
    items="options",
    default_size=5_000_000,
    default_precision="fp32",
    parameters=(options.DATASET,),
    inputs=options.COLUMNS,
    outputs=(
        options.PRICE,
        Column("delta", "the price's change per unit of spot"),
        Column("gamma", "delta's change per unit of spot", nonnegative=True),
        Column("vega", "the price's change per 1.0 of volatility", nonnegative=True),
        Column("theta", "the price's change per year that passes"),
        Column("rho", "the price's change per 1.0 of rate"),
    ),
    generate=options.generate,
    rules=options.RULES,
    reference=_reference,
    tolerances=_tolerances,
    reference_s_per_item=lambda params: 700e-9,
    tolerance_text={name: f"{tolerance:g}, carried through each formula" for name, tolerance in TOLERANCE.items()},
    memory_bound=True,
    flops_per_item=lambda problem: by_precision(problem, 190, 320),
    implementations=text_and_numba(
        "greeks",
        gpu_shape=Shape(work_group_size=128, items_per_thread=2),
        cpu_shape=Shape(work_group_size=1, items_per_thread=256, vector_width=CPU_VECTOR_WIDTH),
        on_arrays=ArrayFunction(make=greeks),
    ),
)
