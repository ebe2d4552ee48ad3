"""The heston-calibration benchmark."""

import dataclasses

import numpy as np

from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.reference.quoted_surfaces import EXPIRIES, STRIKES, surfaces
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    Benchmark,
    Choice,
    Column,
    Columns,
    Launch,
    Problem,
    Shape,
    Step,
    Table,
    single_step,
    uniforms,
)

_SHAPE, _QUOTES, _NODES = (len(EXPIRIES), STRIKES), len(EXPIRIES) * STRIKES, 64
_PARAMETERS = {
    "variance": "the variance today",
    "reversion": "its rate of return to its long-run level, a year",
    "long_variance": "that level",
    "vol_of_vol": "the variance's volatility",
    "leverage": "the correlation of the variance with the spot",
}
# In epsilons of the forward: the root mean square of the errors that rounding may leave in a surface's prices.
_PRICE_ERROR = 2
# A fit may promise this many times the fall at which it should stop, since its own promise was rounded.
_PROMISE_MARGIN = 2
# As a volatility: how far the quadrature's residuals may be from those of the exact integral.
_QUADRATURE_ERROR = 1e-6
# The points at which the default case's fits evaluate the model, on average.
_EVALUATIONS = {"fp32": 5.10, "fp64": 6.56}


def _generate(problem: Problem, first: int, count: int) -> Columns:
    def between(low: float, high: float, stream: str) -> Array:
        return low + (high - low) * uniforms(problem.seed, stream, first, count)

    short = between(0.12, 0.42, "short volatility")
    long = short * between(0.8, 1.3, "long volatility")
    return surfaces(short, long, between(-0.75, -0.2, "skew"), between(0.5, 1, "smile"))


def _quadrature(problem: Problem) -> Array:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return np.array([(nodes + 1) / 2, weights / 2])


def _error(sums: Array) -> Array:
    return np.asarray(np.sqrt(sums[:, 0, 0] / _QUOTES))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    """The reference's fit, and each output's spread: how far from it another good fit may lie."""
    from finbench.reference import heston_calibration as model

    quotes = model.quotes_of(inputs["moneyness"], inputs["volatility"], problem.tables["quadrature"].astype(float))
    best, sums, _ = model.fit(quotes, inputs["volatility"])
    epsilon = float(np.finfo(problem.real).eps)
    rounding = _PRICE_ERROR * epsilon * np.sqrt(np.mean(quotes.vegas**-2.0, axis=(1, 2)))
    # The sum of squares is a quadratic bowl about its minimum, and each of two fits may stop short of the bottom.
    allowed = _PROMISE_MARGIN * model.least_promise(sums, epsilon)
    spreads = 2 * np.sqrt(allowed[:, np.newaxis] * np.linalg.inv(sums[:, 1:, 1:]).diagonal(axis1=1, axis2=2))
    found = {"error": _error(sums), "rounding": rounding, "allowed_promise": allowed}
    found["error_spread"] = rounding + found["error"] * allowed / sums[:, 0, 0]
    for name, values, spread in zip(_PARAMETERS, best.T, spreads.T, strict=True):
        found |= {name: values, f"{name}_spread": spread}
    return found


def _judge(problem: Problem, inputs: Columns, parameters: Array) -> tuple[Array, Array]:
    """Each fit's true error, and the fall that a Gauss-Newton step promises from it: infinity beyond the bounds."""
    from finbench.reference import heston_calibration as model

    lowest, highest = model.LOWEST.astype(problem.real), model.HIGHEST.astype(problem.real)
    rows = ((lowest <= parameters) & (parameters <= highest)).all(axis=1)
    # The reference knows a bound only by its exact value.
    tried = np.select([parameters == lowest, parameters == highest], [model.LOWEST, model.HIGHEST], parameters)[rows]
    quadrature = problem.tables["quadrature"].astype(float)
    quotes = model.quotes_of(inputs["moneyness"][rows], inputs["volatility"][rows], quadrature)
    sums = model.products(model.residuals(quotes, tried))
    error, promise = np.full((2, len(parameters)), np.inf)
    error[rows], promise[rows] = _error(sums), np.abs(model.step(tried, sums, 0)[1])
    return error, promise


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """Any minimum within the bounds is right, with its own error.

    Parameters can make up for each other, so the spreads are too wide to judge a fit by. Each becomes the fit's own
    distance from the reference's, scaled so that the fit passes exactly if its promise is allowed.
    """
    if got is expected:
        # `export` has no fit to judge yet, and needs the spreads that hold them all.
        return expected
    theirs = np.column_stack([got[name] for name in _PARAMETERS]).astype(float)
    error, promise = _judge(problem, inputs, theirs)
    is_minimum = promise <= expected["allowed_promise"]
    found = {**expected, "error": np.where(is_minimum, error, expected["error"])}
    found["error_spread"] = np.where(is_minimum, expected["rounding"], expected["error_spread"])
    # A promise grows as the square of the distance from the minimum.
    scale = np.sqrt(expected["allowed_promise"] / np.maximum(promise, 1e-300))
    for name, values in zip(_PARAMETERS, theirs.T, strict=True):
        found[f"{name}_spread"] = scale * np.nan_to_num(np.abs(values - expected[name]), posinf=0)
    return found


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    return {column.name: expected[f"{column.name}_spread"] for column in problem.outputs}


def _grid_tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """Another quadrature moves the residuals. The root of a promise moves by no more than their length does."""
    leeway = 1 + _QUADRATURE_ERROR * np.sqrt(_QUOTES / expected["allowed_promise"])
    wider = {name: leeway * expected[f"{name}_spread"] for name in _PARAMETERS}
    return wider | {"error": leeway**2 * expected["error_spread"] + _QUADRATURE_ERROR}


def _steps(launch: Launch) -> list[Step]:
    return [dataclasses.replace(step, groups=launch.count) for step in single_step(launch)]


def _flops(problem: Problem) -> float:
    """Reading the quotes, and then each evaluation of the residuals and their Jacobian, with its step.

    The counts are Oclgrind's, for the GPU's launch shape, from fits that were stopped after one iteration and after
    two.
    """
    return by_precision(problem, 14_000, 24_000) + _EVALUATIONS[problem.precision] * by_precision(problem, 431e3, 569e3)


HESTON_CALIBRATION = Benchmark(
    name="heston-calibration",
    summary="Heston's model, fitted to quotes",
    items="surfaces",
    default_size=4096,
    default_precision="fp64",
    parameters=(Choice("dataset", ("market",), "varied surfaces, drawn from the seed"),),
    tables=(
        Table("expiries", "of the quotes, in years", lambda problem: EXPIRIES),
        Table("quadrature", "Gauss and Legendre's nodes on [0, 1], and then their weights", _quadrature),
    ),
    inputs=(
        Column("moneyness", "the log of the strike over the forward, by expiry and strike", shape=_SHAPE),
        Column("volatility", "Black's, as quoted there", shape=_SHAPE),
    ),
    outputs=(
        *(Column(name, meaning) for name, meaning in _PARAMETERS.items()),
        Column("error", "the residuals' root mean square, as a volatility", nonnegative=True),
    ),
    generate=_generate,
    reference=_reference,
    reconcile=_reconcile,
    tolerances=_tolerances,
    grid_tolerances=_grid_tolerances,
    reference_s_per_item=lambda params: 1.5e-3,
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"),
        f"a minimum to within twice the stopping rule, whose error is right to {_PRICE_ERROR} machine epsilons / vega",
    ),
    flops_per_item=_flops,
    implementations=text_and_numba(
        "heston_calibration",
        gpu_shape=Shape(work_group_size=128, items_per_thread=1, shared_items=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=1, vector_width=CPU_VECTOR_WIDTH, shared_items=1),
        # Each item is already a long job for a whole work-group.
        gpu_tunable={"work_group_size": (32, 64, 128, 256), "items_per_thread": (1,), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1,), "work_group_size": (1,)},
        steps=_steps,
    ),
)
