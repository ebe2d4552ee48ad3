"""The implied-vol benchmark."""

import numpy as np

from finbench.benchmarks import options
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.books.vendors.option_terms import PREMIUM_RULE
from finbench.spec import CPU_VECTOR_WIDTH, Array, Benchmark, Column, Columns, Problem, Shape
from finbench.spec.draws import to_step

OUTCOMES = ("ok", "below-intrinsic", "above-maximum", "no-time-value")
_OK = OUTCOMES.index("ok")
# In machine epsilons times the option's scale: how near the intrinsic value a price has no time value, which is also
# how near a threshold either outcome passes; and the error in a price that a volatility may stand for.
THRESHOLD, PRICE_ERROR = 4, 8


def _generate(problem: Problem, start: int, count: int) -> Columns:
    """The options book, quoted to four places. That leaves some with no time value, or below intrinsic."""
    from finbench.reference.black_scholes import price

    book = options.generate(problem, start, count)
    return {**book, "price": to_step(price(**options.terms(book)), 10_000)}


def _rounding(problem: Problem, inputs: Columns) -> Array:
    return float(np.finfo(problem.real).eps) * options.scale(inputs)


def _error_in_discounting(problem: Problem, inputs: Columns) -> Array:
    """What rounding rate × expiry and dividend × expiry does to the discounted strike and spot."""
    rate, dividend = inputs["rate"] * inputs["expiry"], inputs["dividend"] * inputs["expiry"]
    slope = inputs["strike"] * np.abs(rate) * np.exp(-rate) + inputs["spot"] * np.abs(dividend) * np.exp(-dividend)
    return np.asarray(float(np.finfo(problem.real).eps) * slope)


def _error_in_price(problem: Problem, inputs: Columns) -> Array:
    """A few roundings in each of the price's two terms, in the kernel and in the reference."""
    return np.asarray(PRICE_ERROR * _rounding(problem, inputs) + _error_in_discounting(problem, inputs))


def _contract(inputs: Columns) -> dict[str, Array]:
    return {name: values for name, values in options.terms(inputs).items() if name != "price"}


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.implied_vol import implied_volatility, outcome_of, price_range

    outcome = outcome_of(inputs["price"], *price_range(**_contract(inputs)), THRESHOLD * _rounding(problem, inputs))
    volatility = np.full(len(outcome), np.nan)
    solvable = {name: values[outcome == _OK] for name, values in options.terms(inputs).items()}
    volatility[outcome == _OK] = implied_volatility(**solvable)
    return {"implied_volatility": volatility, "outcome": outcome}


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """Near the ends of a price's range, either outcome is right, and so is any volatility that gives the price back."""
    from finbench.reference.black_scholes import price
    from finbench.reference.implied_vol import price_range

    quoted, threshold = inputs["price"], THRESHOLD * _rounding(problem, inputs)
    intrinsic, maximum = price_range(**_contract(inputs))
    time_value, headroom = quoted - intrinsic, maximum - quoted
    margin = threshold + _error_in_discounting(problem, inputs)
    # Each outcome's range of prices, widened by the margin at both ends.
    passes = {
        "ok": (time_value > threshold - margin) & (headroom > -margin) & (maximum > intrinsic),
        "below-intrinsic": time_value < margin - threshold,
        "above-maximum": (time_value > threshold - margin) & (headroom <= margin),
        "no-time-value": np.abs(time_value) <= threshold + margin,
    }
    possible = np.any([(got["outcome"] == OUTCOMES.index(name)) & where for name, where in passes.items()], axis=0)
    outcome = np.where(possible, got["outcome"], expected["outcome"])

    found, price_error = got["implied_volatility"].astype(np.float64), _error_in_price(problem, inputs)
    with np.errstate(all="ignore"):
        gives_price = np.abs(price(**_contract(inputs), volatility=found) - quoted) <= price_error
    # Here the price is so flat in the volatility that vega, at one point, doesn't bound the error.
    near_an_end = np.minimum(time_value, headroom) <= 2 * price_error
    volatility = np.where(near_an_end & gives_price & (found > 0), found, expected["implied_volatility"])
    # An `ok` whose volatility is NaN must not match the reference's NaN.
    volatility = np.where(outcome == _OK, np.nan_to_num(volatility), np.nan)
    return {"implied_volatility": volatility, "outcome": outcome}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    from finbench.reference.greeks import greeks

    volatility = expected["implied_volatility"]
    with np.errstate(all="ignore"):
        vega = greeks(**_contract(inputs), volatility=volatility)["vega"]
        from_price = np.where(vega > 0, _error_in_price(problem, inputs) / vega, 0)
    return {"implied_volatility": from_price + PRICE_ERROR * float(np.finfo(problem.real).eps) * volatility}


IMPLIED_VOL = Benchmark(
    name="implied-vol",
    summary="Volatilities from European option prices",
    items="options",
    default_size=1_000_000,
    default_precision="fp64",
    parameters=(options.DATASET,),
    inputs=(*options.COLUMNS[:-1], options.PRICE),
    outputs=(
        Column("implied_volatility", "a year; empty unless the outcome is ok", nonnegative=True),
        Column("outcome", ", ".join(OUTCOMES), labels=OUTCOMES),
    ),
    generate=_generate,
    rules=(*options.RULES, PREMIUM_RULE),
    reference=_reference,
    reconcile=_reconcile,
    tolerances=_tolerances,
    reference_s_per_item=lambda params: 7e-6,
    tolerance_text=dict.fromkeys(("fp32", "fp64"), f"{PRICE_ERROR} machine epsilons × scale / vega"),
    flops_per_item=lambda problem: by_precision(problem, 340, 840),
    implementations=text_and_numba(
        "implied_vol",
        gpu_shape=Shape(work_group_size=128, items_per_thread=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=64, vector_width=CPU_VECTOR_WIDTH),
    ),
)
