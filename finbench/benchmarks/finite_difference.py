"""The finite-difference benchmark."""

from __future__ import annotations

import numpy as np

from finbench.benchmarks import grid_error, options
from finbench.benchmarks.built_in import text_and_numba
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    Benchmark,
    Choice,
    Column,
    Columns,
    Count,
    Params,
    Problem,
    Refinement,
    Shape,
    Shortfall,
    single_step,
)

# Rounding errors, in epsilons: in what exercise pays, added by each solve, and between one node and the next.
_IN_EXERCISE, _EACH_SOLVE, _EACH_NODE = 8, 4, 16
# Twice the price below which the kernels give 0.
_FLOOR = {"fp32": 4e-24, "fp64": 4e-274}
# The two terms of a put's payoff, each with the rate that discounts it.
_LEGS = (("strike", "rate"), ("spot", "dividend"))


def _grid(params: Params) -> tuple[int, int]:
    return int(params["nodes"]), int(params["steps"])


def _is_american(params: Params) -> bool:
    return params["exercise"] == "american"


def _greeks(inputs: Columns, delta: Array, gamma: Array, is_exercised: Array) -> Columns:
    """The payoff's delta and gamma for an option that is exercised today, and the given ones for any other."""
    side = np.where(inputs["type"] == options.PUT, -1, 1)
    return {"delta": np.where(is_exercised, side, delta), "gamma": np.where(is_exercised, 0, gamma)}


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.finite_difference import put_values, slopes_and_bends, spacing_of

    (nodes, steps), is_put, spot = _grid(problem.params), inputs["type"] == options.PUT, inputs["spot"]
    put = {name: values.astype(np.float64)[:, np.newaxis] for name, values in options.as_put(inputs).items()}
    american, centre = _is_american(problem.params), nodes // 2
    values = put_values(**put, nodes=nodes, steps=steps, american=american)
    spacing = spacing_of(**put, nodes=nodes, american=american)
    slopes, bends = slopes_and_bends(values[:, centre - 3 : centre + 4], spacing)
    worth, payoff = values[:, centre], (put["strike"] - put["spot"])[:, 0]
    held = {
        # A value is homogeneous in the spot and the strike, which gives a call's Greeks from its put's.
        "delta": np.where(is_put, slopes[:, 2], worth - slopes[:, 2]) / spot,
        "gamma": np.where(inputs["volatility"] * inputs["expiry"] > 0, bends[:, 2], 0) / spot / spot,
    }
    time_value = np.where(american & (payoff > 0), worth - payoff, np.inf)
    return {
        "price": np.maximum(worth, 0),
        **_greeks(inputs, held["delta"], held["gamma"], is_exercised=time_value <= 0),
        "held_delta": held["delta"],
        "held_gamma": held["gamma"],
        "time_value": time_value,
        "spacing": spacing[:, 0],
        "roughness": np.abs(np.diff(bends, 2)).max(axis=1),
    }


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """Where the price is the payoff to within rounding, the Greeks may be the payoff's or the grid's differences."""
    could_be_exercised = expected["time_value"] <= _tolerances(problem, inputs, expected)["price"]
    is_exercised = could_be_exercised & (got["gamma"] == 0) & (np.abs(got["delta"]) == 1)
    return {**expected, **_greeks(inputs, expected["held_delta"], expected["held_gamma"], is_exercised)}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """The rounding allowed in each output.

    The kernels subtract a constant from every value, so their solves' rounding follows the values' variation over the
    middle of the grid, which is `size`. `width` is about one standard deviation. Gamma allows for one node's rounding
    against the next, for the price's error over that width, and for the exercise boundary, where rounding decides which
    nodes are exercised.
    """
    (nodes, steps), put, spacing = _grid(problem.params), options.as_put(inputs), expected["spacing"]
    epsilon, scale, expiry = float(np.finfo(problem.real).eps), options.scale(inputs), inputs["expiry"]
    width = np.minimum(spacing * nodes / 10, 1)
    carry = [put[amount] * np.abs(np.expm1(-put[rate] * expiry)) for amount, rate in _LEGS]
    size = np.minimum(scale, width * (put["spot"] + carry[1]) + sum(carry))
    # Unlike the kernels, the reference subtracts no constant from its values, so its rounding follows the scale.
    rounding = epsilon * size + float(np.finfo(np.float64).eps) * scale + _FLOOR[problem.precision]
    in_price = _IN_EXERCISE * epsilon * scale + (_EACH_SOLVE * (steps + 2) + nodes / 4) * rounding
    # The reference's diagonal is rounded too, and it is large where the steps are long for the grid.
    in_price += 8 * float(np.finfo(np.float64).eps) * scale * inputs["volatility"] ** 2 * expiry / spacing**2
    at_a_kink = np.minimum(2 * expected["roughness"], 4 * in_price / spacing**2)
    in_bend = 4 * _EACH_NODE * rounding / np.minimum(spacing, 1) ** 2 + in_price / width**2 + at_a_kink
    in_slope = 2 * in_price / width + np.minimum(spacing, 1) * in_bend / 2
    spot, tiny = inputs["spot"], float(np.finfo(problem.real).tiny)
    return {"price": in_price, "delta": in_slope / spot + tiny, "gamma": in_bend / spot / spot + tiny}


def _grid_tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """The tolerances for another scheme, of second order in the spacing but perhaps only first order in the step."""
    (nodes, steps), put, spot = _grid(problem.params), options.as_put(inputs), inputs["spot"]
    scale, deviation = options.scale(inputs), expected["spacing"] * nodes / 10
    # A grid that doesn't move with the forward must also reach as far as the forward moves.
    reach = 1 + (np.abs(inputs["rate"]) + np.abs(inputs["dividend"])) * inputs["expiry"] / deviation
    coarseness = (10 * reach / nodes) ** 2 + 1 / steps
    in_price = scale * deviation * reach * coarseness / 4
    in_slope = scale * reach * np.sqrt(coarseness) / 2
    # Gamma jumps at the exercise boundary, which two grids put in different places.
    may_be_exercised = _is_american(problem.params) & (expected["price"] - (put["strike"] - put["spot"]) < 8 * in_price)
    in_bend = (in_slope + 8 * scale * reach * may_be_exercised) / deviation
    own = {"price": in_price, "delta": in_slope / spot, "gamma": in_bend / spot / spot}
    return {name: own[name] + rounding for name, rounding in _tolerances(problem, inputs, expected).items()}


def _shortfalls(problem: Problem, inputs: Columns, answers: Columns, coarser: Columns) -> list[Shortfall]:
    """The reasons for which `price` should refine an option's grid, or give the option up."""
    from finbench.reference.finite_difference import spacing_of

    (nodes, steps), put, spot = _grid(problem.params), options.as_put(inputs), inputs["spot"]
    spacing = spacing_of(**put, nodes=nodes, american=_is_american(problem.params))
    epsilon = float(np.finfo(problem.real).eps)
    # Rounding the payoff's two terms is like moving the spot. The grid's values hold only the excess over the payoff.
    stake = answers["price"] + np.abs(answers["delta"]) * spot
    beyond_payoff = answers["price"] - np.maximum(put["strike"] - put["spot"], 0)
    rounding = {
        "price": epsilon * (4 * stake + steps * np.abs(beyond_payoff) / 8),
        "delta": epsilon * 4 * np.abs(answers["gamma"]) * spot,
    }
    grid = grid_error.Grid(steps, spacing, spacing * nodes / 2, rounding)

    # Gamma has no bound, but must be neither noise nor negative. It is judged by delta's change over one deviation.
    move = spot * np.minimum(inputs["volatility"] * np.sqrt(inputs["expiry"]), 1)
    cash, asset = (put[amount] * np.exp(-put[rate] * put["expiry"]) for amount, rate in _LEGS)
    noise = 2 * epsilon * np.minimum(beyond_payoff, answers["price"] - (cash - asset)) / (spacing * spot) ** 2
    return [
        Shortfall(noise * move > grid_error.IN_DELTA, grid_error.too_few_digits(problem), is_final=True),
        *grid_error.shortfalls(problem, grid, inputs, answers, coarser),
        Shortfall(answers["gamma"] * move < -grid_error.IN_DELTA / 10, "its gamma comes out negative"),
    ]


def _flops(problem: Problem) -> float:
    """The operations for one option: at each node of each solve, two sweeps with their scans, a step and exercise."""
    from finbench.reference.finite_difference import half_steps_of

    nodes, steps = _grid(problem.params)
    return nodes * len(half_steps_of(nodes, steps)) * (18 if _is_american(problem.params) else 13)


FINITE_DIFFERENCE = Benchmark(
    name="finite-difference",
    summary="American options, by Crank-Nicolson",
    items="options",
    default_size=16_384,
    default_precision="fp32",
    parameters=(
        options.DATASET,
        Count("nodes", 256, 8, 2048, "points in the grid of spots"),
        Count("steps", 256, 1, 50_000, "time steps"),
        Choice("exercise", ("american", "european"), "after any step, or only at expiry"),
    ),
    inputs=options.COLUMNS,
    outputs=(
        options.PRICE,
        Column("delta", "the price's change per unit of spot"),
        Column("gamma", "delta's change per unit of spot"),
    ),
    generate=options.generate,
    rules=options.RULES,
    reference=_reference,
    tolerances=_tolerances,
    refinement=Refinement(
        coarser={"nodes": 128, "steps": 64},
        finer=({"nodes": 512, "steps": 1024}, {"nodes": 1024, "steps": 4096}, {"nodes": 2048, "steps": 16_384}),
        shortfalls=_shortfalls,
        promise=f"to within {grid_error.OF_PRICE:.1%}, and {grid_error.IN_DELTA} in delta",
    ),
    reconcile=_reconcile,
    grid_tolerances=_grid_tolerances,
    probes=({"steps": 1}, {"steps": 3, "nodes": 37}, {"steps": 8, "nodes": 37}),
    reference_s_per_item=lambda params: 20e-9 * _grid(params)[0] * (_grid(params)[1] + 5),
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"),
        f"{_IN_EXERCISE} epsilons × scale, plus {_EACH_SOLVE} × steps of the grid's values, carried into the Greeks",
    ),
    work_unit="node steps",
    work_per_item=lambda params: _grid(params)[0] * _grid(params)[1],
    flops_per_item=_flops,
    implementations=text_and_numba(
        "finite_difference",
        gpu_shape=Shape(work_group_size=32, items_per_thread=1, shared_items=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=1, vector_width=CPU_VECTOR_WIDTH, shared_items=1),
        steps=lambda launch: single_step(launch, np.uint32(launch.problem.params["steps"])),
        variant=lambda params: {"NODES": _grid(params)[0], "AMERICAN": int(_is_american(params))},
        # Each item is already a long job for a whole work-group.
        gpu_tunable={"work_group_size": (16, 32, 64, 128), "items_per_thread": (1,), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1,), "work_group_size": (1,)},
    ),
)
