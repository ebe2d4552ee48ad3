"""The binomial benchmark."""

import numpy as np

from finbench.benchmarks import grid_error, options
from finbench.benchmarks.built_in import text_and_numba
from finbench.reference.binomial import move_of, price
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    Benchmark,
    Columns,
    Problem,
    Refinement,
    Scratch,
    Shape,
    Shortfall,
    single_step,
)
from finbench.spec.parameters import Choice, Count, Params

# The relative error of setting the tree up, and that which each step can add to a value or to a probability.
TOLERANCE = {"fp32": (1e-6, 1.8e-7), "fp64": (4e-15, 7e-16)}
# Twice the price below which the kernels give 0.
_FLOOR = {"fp32": 2e-24, "fp64": 2e-274}


def _steps(problem: Problem) -> int:
    return int(problem.params["steps"])


def _is_american(params: Params) -> bool:
    return params["exercise"] == "american"


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    return {"price": price(**options.terms(inputs), steps=_steps(problem), american=_is_american(problem.params))}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """A call is taken as the put that it is worth.

    Each step rounds a node by 1.5 machine epsilons, and those can add up. A payoff is a difference of two terms of the
    strike's size, and the rounded chance of a rise shifts the log of the spot at every step. Both count on the stake:
    the most that the put can pay, times Hoeffding's bound on the chance that it is ever in the money. So the tolerance
    shrinks far out of the money, where trees of different lengths differ most. The floor is twice the price below which
    the kernels give 0.
    """
    once, each_step = TOLERANCE[problem.precision]
    steps, (spot, strike, expiry, rate, dividend, _) = _steps(problem), options.as_put(inputs).values()
    distance, drift = np.log(spot / strike), (rate - dividend) * expiry
    move = move_of(drift / steps, inputs["volatility"] * np.sqrt(expiry / steps), steps)

    in_payoffs = once * (1 + np.abs(distance))
    in_probability = 2 * each_step * steps * move
    chance = grid_error.chance_of_falling(distance - in_payoffs, drift, move * np.sqrt(steps))
    at_stake = strike * np.maximum(1, np.exp(-rate * expiry)) * chance
    in_discounting = each_step * steps * expected["price"]
    return {"price": in_discounting + (in_payoffs + in_probability) * at_stake + _FLOOR[problem.precision]}


def _shortfalls(problem: Problem, inputs: Columns, answers: Columns, coarser: Columns) -> list[Shortfall]:
    steps, dt = _steps(problem), inputs["expiry"] / _steps(problem)
    move = move_of((inputs["rate"] - inputs["dividend"]) * dt, inputs["volatility"] * np.sqrt(dt), steps)
    rounding = _tolerances(problem, inputs, answers)
    grid = grid_error.Grid(steps, move, reach=np.full_like(move, np.inf), rounding=rounding)
    return grid_error.shortfalls(problem, grid, inputs, answers, coarser)


def _gpu_shape(precision: str, registers: int) -> Shape:
    """The fewest threads whose registers hold the default tree's row, at four numbers for each of its 2,048 steps."""
    registers_per_number = 2 if precision == "fp64" else 1
    return Shape(work_group_size=2048 * 4 * registers_per_number // registers, items_per_thread=1, shared_items=1)


BINOMIAL = Benchmark(
    name="binomial",
    summary="American and European options on a tree",
    items="options",
    default_size=1024,
    default_precision="fp32",
    parameters=(
        options.DATASET,
        Count("steps", 2048, 1, 50_000, "time steps in the tree"),
        Choice("exercise", ("american", "european"), "at any step, or only at expiry"),
    ),
    inputs=options.COLUMNS,
    outputs=(options.PRICE,),
    generate=options.generate,
    rules=options.RULES,
    reference=_reference,
    probes=tuple({"steps": steps} for steps in (1, 2, 9, 32, 131)),
    tolerances=_tolerances,
    refinement=Refinement(
        coarser={"steps": 512},
        finer=({"steps": 8192}, {"steps": 20_000}, {"steps": 50_000}),
        shortfalls=_shortfalls,
        promise=f"to within {grid_error.OF_PRICE:.1%}",
    ),
    reference_s_per_item=lambda params: 2e-9 * (int(params["steps"]) + 20) ** 2,
    tolerance_text={
        name: f"{each_step:g} × steps × price, plus about {once:g} × the most it pays × the chance that it does"
        for name, (once, each_step) in TOLERANCE.items()
    },
    # A multiplication and a multiply-add at each node.
    flops_per_item=lambda problem: 3 * _steps(problem) * (_steps(problem) + 1) / 2,
    implementations=text_and_numba(
        "binomial",
        gpu_shape=Shape(work_group_size=32, items_per_thread=1, shared_items=1),
        gpu_shape_for=_gpu_shape,
        cpu_shape=Shape(work_group_size=1, items_per_thread=1, vector_width=CPU_VECTOR_WIDTH, shared_items=1),
        steps=lambda launch: single_step(launch, np.uint32(_steps(launch.problem)), scratch=["rows"]),
        # The kernel text keeps an option's row in the first third of its share. Numba makes rows of its own.
        scratch=lambda launch: {"rows": Scratch(3 * (_steps(launch.problem) + 32) * launch.tiles * launch.tile)},
        variant=lambda params: {"AMERICAN": int(_is_american(params))},
        # Each item is already a long job for a whole work-group.
        gpu_tunable={"items_per_thread": (1,), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1,)},
    ),
)
