"""The quasi-monte-carlo benchmark."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from finbench.benchmarks import one_option
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.counts import ceil_div
from finbench.reference.sobol import directions
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Aggregate,
    Array,
    Benchmark,
    Check,
    Choice,
    Column,
    Columns,
    Count,
    Estimate,
    Launch,
    Params,
    Problem,
    Scratch,
    Shape,
    Step,
    Table,
)

_REPLICATES, _RUN = 16, 32
# In epsilons: a payoff's error for each unit in the size of its path's exponents, and that of a replicate's sum.
_EACH_PATH, _EACH_SUM = 6, 64


def _dimensions(params: Params) -> int:
    """A bridge draws the last date first, and a European option needs no other."""
    return 1 if params["payoff"] == "european" else int(params["steps"])


def _is_geometric(params: Params) -> bool:
    return params["payoff"] == "geometric-asian"


@functools.lru_cache(4)
def _bridge(steps: int) -> tuple[Array, Array, Array]:
    """The bridge, depth first: each date's dimension, span and slots, as kernels/quasi_monte_carlo.h has them."""
    from finbench.reference.quasi_monte_carlo import bisections

    dimension_of = {middle: k for k, (_, middle, _) in enumerate(bisections(steps), 1)}

    def between(
        left: int, right: int, left_slot: int, right_slot: int
    ) -> Iterator[tuple[int, tuple[float, float], int]]:
        if right - left > 1:
            middle, slot = (left + right) // 2, max(left_slot, right_slot) + 1
            weight = (middle - left) / (right - left)
            span = weight, math.sqrt(weight * (right - middle) / steps)
            yield dimension_of[middle], span, left_slot | right_slot << 8 | slot << 16
            yield from between(left, middle, left_slot, slot)
            yield from between(middle, right, slot, right_slot)

    order, spans, slots = zip((0, (1.0, 1.0), 1 << 8 | 2 << 16), *between(0, steps, 0, 2), strict=True)
    return np.array(order), np.array(spans), np.array(slots, np.uint32)


def _directions(problem: Problem) -> Array:
    order = _bridge(_dimensions(problem.params))[0]
    return np.ascontiguousarray(directions(len(order))[:, order])


def _shifts(problem: Problem) -> Array:
    from finbench.reference.quasi_monte_carlo import shifts

    order = _bridge(_dimensions(problem.params))[0]
    return np.ascontiguousarray(np.tile(shifts(problem.seed, len(order)).T[order], 2))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.quasi_monte_carlo import payoffs

    steps, geometric, is_put = _dimensions(problem.params), _is_geometric(problem.params), one_option.is_put(problem)
    terms = one_option.terms(problem)
    return {"payoff": payoffs(indices, seed=problem.seed, steps=steps, is_put=is_put, geometric=geometric, **terms)}


def _relative_tolerance(problem: Problem) -> float:
    terms, deviation = one_option.terms(problem), one_option.deviation(problem)
    exponents = 1 + (abs(terms["rate"]) + abs(terms["dividend"])) * terms["expiry"] + deviation * (2 + deviation / 2)
    return _EACH_PATH * float(np.finfo(problem.real).eps) * exponents


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    return {"payoff": _relative_tolerance(problem) * (one_option.scale(problem) + expected["payoff"])}


def _aggregate(problem: Problem, indices: Array, outputs: Columns) -> Columns:
    payoffs = outputs["payoff"].astype(np.float64)
    sums = [payoffs[(replicate - indices[0]) % _REPLICATES :: _REPLICATES].sum() for replicate in range(_REPLICATES)]
    return {"replicate_sums": np.array(sums)}


def _checks(problem: Problem, indices: Array, inputs: Columns, outputs: Columns) -> Iterator[Check]:
    limits, own = np.finfo(problem.real), _aggregate(problem, indices, outputs)["replicate_sums"]
    allowed = _EACH_SUM * float(limits.eps) * own + len(indices) * float(limits.tiny)
    sums = zip(outputs["replicate_sums"], own, allowed, strict=True)
    checks = (Check("device's sum of a replicate's own payoffs", *each) for each in sums)
    yield max(checks, key=lambda check: check.error_ratio)


def _price(problem: Problem, launches: Sequence[Columns]) -> Mapping[str, Estimate]:
    """Paths within a replicate aren't independent, so the standard error comes from the replicates' means."""
    used = min(problem.size, _REPLICATES)
    sums = np.sum([launch["replicate_sums"][:used] for launch in launches], axis=0, dtype=np.float64)
    means = sums / np.array([ceil_div(problem.size - replicate, _REPLICATES) for replicate in range(used)])
    return {"price": Estimate(means.mean(), means.std(ddof=1) / math.sqrt(used) if used > 1 else None)}


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    return one_option.why_misleading(problem, estimates["price"], _relative_tolerance(problem))


def _runs(launch: Launch) -> int:
    """The runs of Sobol points to make. A launch may start inside a point, and may read one past its last."""
    return ceil_div(launch.tiles * launch.tile // _REPLICATES + 3, _RUN)


def _steps(launch: Launch) -> Iterator[Step]:
    dimensions, first, tiles = _dimensions(launch.problem.params), np.uint64(launch.first), np.uint32(launch.tiles)
    groups = ceil_div(_runs(launch) * dimensions, launch.shape.work_group_size if launch.shape else 1)
    yield Step("make_points", [first, np.uint32(_runs(launch)), np.uint32(dimensions), "directions", "points"], groups)
    counts: list[np.generic] = [first, np.uint32(launch.count), tiles, np.uint32(dimensions)]
    scalars = [*counts, *one_option.scalars(launch.problem)]
    yield Step("price_paths", [*scalars, "points", "shifts", "spans", "slots", "payoff", "tile_sums"])
    yield Step("add_replicates", [tiles, "tile_sums", "replicate_sums"], _REPLICATES)


def _flops(problem: Problem) -> float:
    """The operations in each date's inverse normal, bridge and exponential."""
    in_exponential = 0 if _is_geometric(problem.params) else by_precision(problem, 22, 32)
    return _dimensions(problem.params) * (by_precision(problem, 62, 116) + in_exponential)


QUASI_MONTE_CARLO = Benchmark(
    name="quasi-monte-carlo",
    summary="An option's price from Sobol paths",
    items="paths",
    default_size=262_144,
    most_size=_REPLICATES * 2**32,
    default_precision="fp32",
    parameters=(
        Choice("type", ("call", "put"), "the option's side"),
        *one_option.parameters(spot=100.0, strike=100.0, rate=0.05),
        Count("steps", 256, 1, 1024, "time steps in a path"),
        Choice("payoff", ("asian", "european", "geometric-asian"), "on the steps' mean, or the last spot"),
    ),
    check_params=one_option.check_growth,
    tables=(
        Table("directions", "Joe and Kuo's direction numbers", _directions),
        Table("shifts", "each dimension's, in each replicate", _shifts),
        Table("spans", "the bridge's weights and deviations", lambda problem: _bridge(_dimensions(problem.params))[1]),
        Table(
            "slots", "where a date and its neighbours are kept", lambda problem: _bridge(_dimensions(problem.params))[2]
        ),
    ),
    outputs=(Column("payoff", "discounted, in the spot's currency", nonnegative=True),),
    aggregates=(Aggregate("replicate_sums", "of the payoffs", shape=(_REPLICATES,)),),
    reference=_reference,
    tolerances=_tolerances,
    aggregate=_aggregate,
    checks=_checks,
    probes=tuple({**one_option.ALWAYS_PAYS, "steps": steps} for steps in (1, 2, 7, 33)),
    reference_s_per_item=lambda params: 70e-9 * (_dimensions(params) + 5),
    tolerance_text=dict.fromkeys(("fp32", "fp64"), f"about {_EACH_PATH} epsilons × (scale + payoff) on each path"),
    estimates=_price,
    why_misleading=_why_misleading,
    work_unit="steps",
    work_per_item=_dimensions,
    flops_per_item=_flops,
    # Sixteen paths share each point, whose words have four bytes.
    scratch_bytes_per_item=lambda problem: 2 * 4 * _dimensions(problem.params) / _REPLICATES,
    implementations=text_and_numba(
        "quasi_monte_carlo",
        gpu_shape=Shape(work_group_size=256, items_per_thread=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=8, vector_width=CPU_VECTOR_WIDTH),
        steps=_steps,
        scratch=lambda launch: {
            "points": Scratch(_runs(launch) * _RUN * _dimensions(launch.problem.params), "uint32"),
            "tile_sums": Scratch(_REPLICATES * launch.tiles),
        },
        variant=lambda params: {"GEOMETRIC": int(_is_geometric(params))},
        # Longer running sums would outgrow their tolerance.
        gpu_tunable={"items_per_thread": (1, 2), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1, 4, 16), "work_group_size": (1,)},
    ),
)
