"""The heston-calibration benchmark."""

import numpy as np

from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.reference.ssvi import Surface
from finbench.spec import CPU_VECTOR_WIDTH, Array, Benchmark, Choice, Column, Columns, Problem, Shape, Table, uniforms

_EXPIRIES = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2, 3])
_QUOTES, _NODES = (len(_EXPIRIES), 9), 64
_PARAMETERS = {
    "variance": "today's",
    "reversion": "the variance's rate of return to its long-run level, a year",
    "long_variance": "that level",
    "vol_of_vol": "the variance's volatility",
    "leverage": "the correlation of the variance with the spot",
}
# In epsilons of the forward: the root mean square of the errors that rounding may leave in a surface's prices.
_PRICE_ERROR = 2
# A fit may promise this many times the fall at which it should stop, since its own promise was rounded.
_PROMISE_MARGIN = 2
# The points at which the dataset's fits evaluate the model, on average.
_EVALUATIONS = {"fp32": 5.2, "fp64": 6.5}


def surfaces(short: Array, long: Array, skew: Array, smile: Array) -> Columns:
    """SSVI surfaces, whose at-the-money volatilities go from `short` at no time to `long` after an endless one."""
    short, long, skew, smile = (np.reshape(each, (-1, 1, 1)) for each in (short, long, skew, smile))
    expiry = _EXPIRIES[:, np.newaxis]
    at_the_money = expiry * (long * long + (short * short - long * long) / (1 + expiry))
    moneyness = np.sqrt(at_the_money) * np.linspace(-2, 2, _QUOTES[1])
    variance = Surface(skew, smile).total_variance(moneyness, at_the_money)
    return {"moneyness": moneyness, "volatility": np.sqrt(variance / expiry)}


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
    return np.asarray(np.sqrt(sums[:, 0, 0] / np.prod(_QUOTES)))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    """The reference's fit; how far rounding may move its error; and how far from it another good fit may lie."""
    from finbench.reference import heston_calibration as model

    quotes = model.quotes_of(inputs["moneyness"], inputs["volatility"], problem.tables["quadrature"].astype(float))
    best, sums, _ = model.fit(quotes, inputs["volatility"])
    epsilon = float(np.finfo(problem.real).eps)
    rounding = _PRICE_ERROR * epsilon * np.sqrt(np.mean(quotes.vegas**-2.0, axis=(1, 2)))
    # The sum of squares is a quadratic bowl about its minimum, and each of two fits may stop short of the bottom.
    above = _PROMISE_MARGIN * model.least_promise(sums, epsilon)
    spreads = 2 * np.sqrt(above[:, np.newaxis] * np.linalg.inv(sums[:, 1:, 1:]).diagonal(axis1=1, axis2=2))
    found = {"error": _error(sums), "rounding": rounding}
    found["error_spread"] = rounding + found["error"] * above / sums[:, 0, 0]
    for name, values, spread in zip(_PARAMETERS, best.T, spreads.T, strict=True):
        found |= {name: values, f"{name}_spread": spread}
    return found


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """Any minimum within the bounds is right, with its own error. Other parameters must be the reference's exactly."""
    from finbench.reference import heston_calibration as model

    theirs, ours = (np.column_stack([fit[name] for name in _PARAMETERS]).astype(float) for fit in (got, expected))
    is_same = (theirs == ours).all(axis=1)
    lowest, highest = model.LOWEST.astype(problem.real), model.HIGHEST.astype(problem.real)
    (rows,) = np.nonzero(~is_same & ((lowest <= theirs) & (theirs <= highest)).all(axis=1))
    quadrature = problem.tables["quadrature"].astype(float)
    quotes = model.quotes_of(inputs["moneyness"][rows], inputs["volatility"][rows], quadrature)
    # The reference knows a bound only by its exact value.
    tried = np.select([theirs == lowest, theirs == highest], [model.LOWEST, model.HIGHEST], theirs)[rows]
    sums = model.products(model.residuals(quotes, tried))
    allowed = _PROMISE_MARGIN * model.least_promise(sums, float(np.finfo(problem.real).eps))
    is_minimum = model.step(tried, sums, 0)[1] <= allowed

    ours[rows[is_minimum]], error = theirs[rows[is_minimum]], expected["error"].copy()
    error[rows[is_minimum]] = _error(sums)[is_minimum]
    found = {"error": error, "error_spread": np.where(is_same, expected["error_spread"], expected["rounding"])}
    for name, values in zip(_PARAMETERS, ours.T, strict=True):
        found |= {name: values, f"{name}_spread": is_same * expected[f"{name}_spread"]}
    return found


def _flops(problem: Problem) -> float:
    """Each evaluation has a characteristic function and its slopes at each node, and turns them for each strike."""
    at_node = by_precision(problem, 430, 560) + _QUOTES[1] * by_precision(problem, 46, 60)
    return _EVALUATIONS[problem.precision] * len(_EXPIRIES) * _NODES * at_node


HESTON_CALIBRATION = Benchmark(
    name="heston-calibration",
    summary="Heston's model, fitted to volatility surfaces",
    items="surfaces",
    default_size=4096,
    default_precision="fp64",
    parameters=(Choice("dataset", ("market",), "varied surfaces, drawn from the seed"),),
    tables=(
        Table("expiries", "of the quotes, in years", lambda problem: _EXPIRIES),
        Table("quadrature", "Gauss and Legendre's nodes on [0, 1], and then their weights", _quadrature),
    ),
    inputs=(
        Column("moneyness", "the log of the strike over the forward, by expiry and strike", shape=_QUOTES),
        Column("volatility", "Black's, as quoted there", shape=_QUOTES),
    ),
    outputs=(
        *(Column(name, meaning) for name, meaning in _PARAMETERS.items()),
        Column("error", "the residuals' root mean square, as a volatility", nonnegative=True),
    ),
    generate=_generate,
    reference=_reference,
    reconcile=_reconcile,
    tolerances=lambda problem, inputs, expected: {c.name: expected[f"{c.name}_spread"] for c in problem.outputs},
    reference_s_per_item=lambda params: 3e-3,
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
    ),
)
