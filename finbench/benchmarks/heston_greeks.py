"""The heston-greeks benchmark."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from finbench.benchmarks import early_exercise
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.benchmarks.early_exercise import DEPENDENT, side_of
from finbench.benchmarks.heston_doubts import why_misleading
from finbench.benchmarks.heston_scenarios import (
    Scenario,
    check_correlation,
    greek_groups,
    market_of,
    plan_of,
)
from finbench.counts import ceil_div
from finbench.spec import (
    Aggregate,
    Array,
    Benchmark,
    Certificate,
    Choice,
    Column,
    Columns,
    Count,
    Launch,
    Mean,
    Number,
    Params,
    Problem,
    Scratch,
    Shape,
    Step,
    Table,
)

_SUMS, _FIT_LENGTH = 24, 9
# `auto` certifies the base case, one other scenario, and as many more as take about this long on one core.
_CERTIFYING_S = 20.0
# More of the reference's threads than this only wait for the interpreter's lock, so a long scenario gets processes.
_USEFUL_THREADS, _LONG_SCENARIO_S = 2, 2.0


def _step_count(params: Params) -> int:
    return int(params["steps"])


def _first_date(params: Params) -> int:
    return _step_count(params) if params["exercise"] == "european" else 1


def _date_count(params: Params) -> int:
    """Of those that allow exercise."""
    return _step_count(params) + 1 - _first_date(params)


def _check(params: Params) -> None:
    early_exercise.check_range(params, math.sqrt(max(float(params["variance"]), float(params["long_variance"]))), True)
    check_correlation(params)


def _room(params: Params, count: int) -> tuple[Array, Array]:
    """For so many paths' states and their errors, on the dates that allow exercise."""
    shape = (3, _date_count(params), count)
    return np.empty(shape), np.empty(shape, np.float32)


def _simulate(
    params: Params, seed: int, scenario: Scenario, epsilon: float, paths: slice, into: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    from finbench.reference import heston

    steps, numbers = _step_count(params), np.arange(paths.start, paths.stop)
    states, errors = into or _room(params, len(numbers))
    side, strike, market = side_of(params), float(params["strike"]), market_of(params, scenario)
    made = heston.states(market, numbers, seed=seed, steps=steps, side=side, strike=strike, epsilon=epsilon)
    for n, (state, error) in enumerate(itertools.islice(made, _first_date(params) - 1, None)):
        states[:, n], errors[:, n] = state, error
    return states, errors


def _paths(problem: Problem, number: int, epsilon: float, threads: int) -> tuple[Array, Array, Array, Array]:
    """A scenario's states on the dates that allow exercise, their errors, the discounted strikes, and its window."""
    from finbench.isolation.pool import Calculators

    scenario = plan_of(problem).scenarios[number]
    params, market = dict(problem.params), market_of(problem.params, scenario)
    steps, strike = _step_count(params), float(params["strike"])
    dates = np.arange(_first_date(params), steps + 1)
    states, errors = _room(params, problem.size)
    is_long = _scenario_s(params, problem.size) > _LONG_SCENARIO_S
    calculators = Calculators(threads if is_long and threads > _USEFUL_THREADS else 0)

    def simulate(paths: slice) -> None:
        terms = (params, problem.seed, scenario, epsilon, paths)
        if calculators.count:
            states[..., paths], errors[..., paths] = calculators.call(_simulate, *terms)
        else:
            _simulate(*terms, into=(states[..., paths], errors[..., paths]))

    early_exercise.in_blocks(problem.size, simulate, threads)
    worths = strike * np.exp(-market.rate * market.expiry * dates / steps)
    return states, errors, worths, problem.tables["windows"][number].astype(np.float64)


def _effects(problem: Problem, payoffs: Array) -> tuple[Array, Array]:
    """Each path's differences between its scenarios' payoffs, and the sizes of their terms."""
    table = plan_of(problem).tables["differences"]
    weights = np.zeros((payoffs.shape[1], len(table)))
    np.add.at(weights, (table[:, 0::2].astype(int), np.arange(len(table))[:, np.newaxis]), table[:, 1::2])
    return payoffs @ weights, payoffs @ np.abs(weights)


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.regression import exercise

    paths = (_paths(problem, number, 0, 1) for number in range(len(plan_of(problem).scenarios)))
    walks = (exercise(states, worths, window, DEPENDENT["fp64"]) for states, _, worths, window in paths)
    payoffs, fits = zip(*walks, strict=True)
    payoff = np.column_stack(payoffs)
    return {"payoff": payoff, "effect": _effects(problem, payoff)[0], "fits": np.array(fits)}


def _scenario_s(params: Params, size: int) -> float:
    return _step_count(params) * (1e-3 + size * (int(params["assets"]) + 1) * 250e-9)


def _certify(problem: Problem, inputs: Columns, outputs: Columns, in_full: bool, threads: int) -> Certificate:
    """Other scenarios' payoffs need only be numbers. Every path's effects must follow from its payoffs.

    The payoffs' own hash picks the scenarios. So a run can be repeated, but a kernel can't know which will be checked.
    """
    scenarios, epsilon = plan_of(problem).scenarios, float(np.finfo(problem.real).eps)
    most = len(scenarios) if in_full else max(1, int(_CERTIFYING_S / _scenario_s(problem.params, problem.size)))
    digest = hashlib.sha256(np.ascontiguousarray(outputs["payoff"]).data).digest()
    others = 1 + np.random.default_rng(list(digest)).permutation(len(scenarios) - 1)[:most]
    payoffs = np.nan_to_num(outputs["payoff"].astype(np.float64), posinf=0, neginf=0)
    effects, sizes = _effects(problem, payoffs)
    tolerances, checks = np.zeros_like(payoffs), []
    for k in [0, *sorted(others.tolist())]:
        paths, where = _paths(problem, k, epsilon, threads), f" in scenario {k}"
        payoffs[:, k], tolerances[:, k], found = early_exercise.certified(
            problem, *paths, outputs["fits"][k], outputs["payoff"][:, k], where
        )
        checks += found
        del paths
    worst = [max(checks[kind::2], key=lambda check: check.error_ratio) for kind in range(2)]
    allowed = {"payoff": tolerances, "effect": 4 * epsilon * sizes + float(np.finfo(problem.real).tiny)}
    share = (len(others) + 1) / len(scenarios)
    note = f"{len(others) + 1} of {len(scenarios)} scenarios" if share < 1 else ""
    return Certificate({"payoff": payoffs, "effect": effects}, allowed, worst, note, share)


def _planes(launch: Launch) -> tuple[int, tuple[int, int]]:
    """The length of a plane, and how many the two pools get. The draws have two more for each asset."""
    plan, length = plan_of(launch.problem), _step_count(launch.problem.params) * launch.tiles * launch.tile
    size_bytes = length * launch.problem.real().itemsize
    return length, plan.planes(launch.room_bytes // size_bytes - 2 * plan.assets, launch.buffer_bytes // size_bytes)


def _teams(launch: Launch) -> int:
    """In a work-group. See TEAM in kernels/lib/best_asset.h."""
    return ceil_div(launch.shape.work_group_size, 32) if launch.shape else 1


def _scratch(launch: Launch) -> Mapping[str, Scratch]:
    plan, (length, (variances, spots)) = plan_of(launch.problem), _planes(launch)
    return {
        "variance_draws": Scratch(plan.assets * length),
        "spot_draws": Scratch(plan.assets * length),
        "variances": Scratch(variances * length),
        "spots": Scratch(spots * length),
        "payoffs": Scratch(len(plan.scenarios) * launch.tiles * launch.tile),
        "tile_sums": Scratch(len(plan.scenarios) * launch.tiles * _teams(launch) * _SUMS),
    }


def _steps(launch: Launch) -> Iterator[Step]:
    problem, plan, (_, planes) = launch.problem, plan_of(launch.problem), _planes(launch)
    steps, first_date = np.uint32(_step_count(problem.params)), _first_date(problem.params)
    row, groups = np.uint32(launch.row), early_exercise.walker_groups(launch)
    side, strike = problem.real(side_of(problem.params)), problem.real(problem.params["strike"])
    yield Step("draw", [np.uint64(problem.seed), steps, row, "variance_draws", "spot_draws"], 2 * plan.assets * groups)
    for batch in plan.batches(planes):
        pools = [row, *map(np.uint32, (batch.kept, *batch.shifts))]
        for kernel, tracks, buffers in (
            ("step_variances", batch.variance_tracks, ["variance_tracks", "variance_draws", "variances"]),
            ("step_spots", batch.spot_tracks, ["spot_tracks", "spot_draws", "variances", "spots"]),
        ):
            which = map(np.uint32, (tracks.start, len(tracks)))
            if tracks:
                yield Step(kernel, [steps, *which, *pools, *buffers], len(tracks) * groups)
        model = [*pools, side, strike, "scenarios", "variances", "spots"]
        yield from early_exercise.walk_back(launch, first_date, batch.scenarios, model, "payoffs", _teams(launch))
    counts = [np.uint32(launch.count), row, np.uint32(len(plan.scenarios)), np.uint32(len(plan.estimates))]
    buffers = ["differences", "payoffs", "payoff", "effect", "effect_moments"]
    yield Step("take_differences", [*counts, strike, *buffers], launch.tiles * len(plan.estimates))


def _table(name: str, problem: Problem) -> Array:
    return plan_of(problem).tables[name]


def _fits_shape(problem: Problem) -> tuple[int, ...]:
    return len(plan_of(problem).scenarios), _date_count(problem.params), _FIT_LENGTH


def _scenario_count(params: Params) -> int:
    return len({each for group in greek_groups(params) for weights in group.values() for each in weights} | {()})


def _flops(problem: Problem) -> float:
    """On each date: the draws, each track's step, and each scenario's regression and exercise."""
    plan, steps = plan_of(problem), _step_count(problem.params)
    variances, spots = (len(plan.tables[name]) for name in ("variance_tracks", "spot_tracks"))
    in_draws = 2 * plan.assets * by_precision(problem, 5, 40)
    in_tracks = variances * by_precision(problem, 26, 70) + spots * (by_precision(problem, 40, 58) + plan.assets)
    dates = _date_count(problem.params)
    return steps * (in_draws + in_tracks) + dates * len(plan.scenarios) * (83 + 2 * plan.assets)


def _track_bytes(problem: Problem) -> float:
    plan = plan_of(problem)
    planes = 2 * plan.assets + len(plan.tables["variance_tracks"]) + len(plan.tables["spot_tracks"])
    return 2 * problem.real().itemsize * planes * _step_count(problem.params)


HESTON_GREEKS = Benchmark(
    name="heston-greeks",
    summary="Greeks of a Bermudan option on Heston assets",
    items="paths",
    default_size=25_000,
    default_precision="fp64",
    parameters=(
        Choice("type", ("call", "put"), "on the highest spot, or on the lowest"),
        Count("assets", 5, 1, 10, "underlyings, all with these parameters"),
        Number("spot", 100.0, 1e-6, 1e12, "each underlying's price"),
        Number("strike", 100.0, 1e-6, 1e12, "in the spot's currency"),
        Number("expiry", 1.0, 1e-4, 100, "years"),
        Number("rate", 0.03, -1, 1, "a year; 0.05 is 5%"),
        Number("dividend", 0.05, -1, 1, "a year; 0.02 is 2%"),
        Number("variance", 0.04, 1e-4, 4, "at first; 0.04 is a volatility of 20%"),
        Number("reversion", 1.5, 1e-2, 50, "the variance's speed, a year"),
        Number("long_variance", 0.05, 1e-4, 4, "what the variance reverts to"),
        Number("vol_of_vol", 0.5, 1e-4, 5, "the variance's volatility"),
        Number("leverage", -0.7, -1, 1, "an asset's correlation with its variance"),
        Number("correlation", 0.4, -1, 1, "between the assets' own draws"),
        Count("steps", 252, 1, early_exercise.MOST_STEPS, "time steps in a path"),
        Choice("exercise", ("bermudan", "european"), "after any step, or only at expiry", {"american": "bermudan"}),
        Choice("greeks", ("all", "none"), "with none, only the price"),
    ),
    check_params=_check,
    tables=tuple(
        Table(name, meaning, functools.partial(_table, name))
        for name, meaning in (
            ("scenarios", "each one's rate, spots and tracks"),
            ("windows", "each one's range of x in which early exercise can pay"),
            ("variance_tracks", "the constants of each variance's steps"),
            ("spot_tracks", "those of each spot's, with its row of the Cholesky factor"),
            ("differences", "each estimate's scenarios and weights"),
        )
    ),
    outputs=(
        Column(
            "payoff", "discounted, in each scenario", nonnegative=True, shape=lambda p: (len(plan_of(p).scenarios),)
        ),
        Column("effect", "the path's part in each estimate", shape=lambda p: (len(plan_of(p).estimates),)),
    ),
    aggregates=(Aggregate("fits", "each scenario's and date's centres and coefficients", shape=_fits_shape),),
    splittable=False,
    most_ranks=lambda params: max(1, len(list(greek_groups(params)))),
    reference=_reference,
    certify=_certify,
    reference_bytes=lambda problem: (
        (36 * _date_count(problem.params) + 48 * len(plan_of(problem).scenarios)) * problem.size
    ),
    probes=tuple({"steps": steps} for steps in (1, 2, 7)),
    reference_s_per_item=lambda params: _scenario_count(params) * _scenario_s(params, 1000) / 1000,
    tolerance_text=dict.fromkeys(("fp32", "fp64"), early_exercise.TOLERANCE_TEXT),
    means=(Mean("effect", lambda problem: plan_of(problem).estimates, lambda problem: problem.rounded("strike")),),
    why_misleading=why_misleading,
    work_unit="steps",
    work_per_item=lambda params: _scenario_count(params) * int(params["assets"]) * _step_count(params),
    flops_per_item=_flops,
    scratch_bytes_per_item=_track_bytes,
    implementations=text_and_numba(
        "heston_greeks",
        Shape(work_group_size=64, items_per_thread=8),
        early_exercise.CPU_SHAPE,
        early_exercise.GPU_TUNABLE,
        early_exercise.CPU_TUNABLE,
        steps=_steps,
        scratch=_scratch,
        variant=lambda params: {"ASSETS": int(params["assets"])},
    ),
)
