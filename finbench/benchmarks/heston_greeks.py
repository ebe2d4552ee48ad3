"""The heston-greeks benchmark."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from finbench.benchmarks import early_exercise
from finbench.benchmarks.built_in import by_precision
from finbench.benchmarks.early_exercise import DEPENDENT, side_of
from finbench.benchmarks.heston_doubts import why_misleading
from finbench.benchmarks.heston_scenarios import (
    Scenario,
    ScenarioBatch,
    check_correlation,
    greek_groups,
    market_of,
    plan_of,
)
from finbench.counts import ceil_div
from finbench.kernels import KERNELS
from finbench.spec import (
    Aggregate,
    Array,
    Benchmark,
    Certificate,
    Choice,
    Column,
    Columns,
    Count,
    KernelText,
    Launch,
    Mean,
    NumbaKernels,
    Number,
    Params,
    Problem,
    Scratch,
    Shape,
    Step,
    Table,
)

# SUMS and FIT_LENGTH in kernels/lib/regression.h, for three variables.
_SUMS, _FIT_LENGTH = 24, 9
# `auto` certifies the base case, one other scenario, and as many more as take about this long on one core.
_CERTIFYING_S = 20.0
# Any more threads of the reference would only wait for the GIL, so a long scenario uses processes instead.
_USEFUL_THREADS, _LONG_SCENARIO_S = 2, 2.0


def _step_count(params: Params) -> int:
    return int(params["steps"])


def _first_date(params: Params) -> int:
    return _step_count(params) if params["exercise"] == "european" else 1


def _date_count(params: Params) -> int:
    """The number of dates that allow exercise."""
    return _step_count(params) + 1 - _first_date(params)


def _check(params: Params) -> None:
    early_exercise.check_range(params, math.sqrt(max(float(params["variance"]), float(params["long_variance"]))), True)
    check_correlation(params)


def _empty_states(params: Params, count: int) -> tuple[Array, Array]:
    """Arrays for the states of `count` paths and for their error bounds, on the dates that allow exercise."""
    shape = (3, _date_count(params), count)
    return np.empty(shape), np.empty(shape, np.float32)


def _simulate(
    params: Params, seed: int, scenario: Scenario, epsilon: float, paths: slice, into: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """The reference's states and their error bounds, for some of a scenario's paths."""
    from finbench.reference import heston

    steps, numbers = _step_count(params), np.arange(paths.start, paths.stop)
    states, errors = into or _empty_states(params, len(numbers))
    side, strike, market = side_of(params), float(params["strike"]), market_of(params, scenario)
    by_date = heston.states(market, numbers, seed=seed, steps=steps, side=side, strike=strike, epsilon=epsilon)
    for n, (state, error) in enumerate(itertools.islice(by_date, _first_date(params) - 1, None)):
        states[:, n], errors[:, n] = state, error
    return states, errors


def _paths(problem: Problem, number: int, epsilon: float, threads: int) -> tuple[Array, Array, Array, Array]:
    """A scenario's states on the dates that allow exercise, their errors, the discounted strikes, and its window."""
    from finbench.isolation.pool import Calculators

    scenario = plan_of(problem).scenarios[number]
    params, market = dict(problem.params), market_of(problem.params, scenario)
    steps, strike = _step_count(params), float(params["strike"])
    dates = np.arange(_first_date(params), steps + 1)
    states, errors = _empty_states(params, problem.size)
    is_long = _reference_s(params, problem.size) > _LONG_SCENARIO_S
    calculators = Calculators(threads if is_long and threads > _USEFUL_THREADS else 0)

    def simulate(paths: slice) -> None:
        terms = (params, problem.seed, scenario, epsilon, paths)
        if calculators.count:
            states[..., paths], errors[..., paths] = calculators.call(_simulate, *terms)
        else:
            _simulate(*terms, into=(states[..., paths], errors[..., paths]))

    early_exercise.in_blocks(problem.size, simulate, threads)
    strikes = strike * np.exp(-market.rate * market.expiry * dates / steps)
    return states, errors, strikes, problem.tables["windows"][number].astype(np.float64)


def _effects(problem: Problem, payoffs: Array) -> tuple[Array, Array]:
    """Each path's effect on each estimate, and the sum of the sizes of that effect's terms."""
    plan = plan_of(problem)
    weights, estimates = np.zeros((payoffs.shape[1], len(plan.estimates))), np.arange(len(plan.estimates))
    np.add.at(weights, (plan.tables["difference_scenarios"], estimates[:, None]), plan.tables["difference_weights"])
    return payoffs @ weights, payoffs @ np.abs(weights)


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.regression import exercise

    paths = (_paths(problem, number, 0, 1) for number in range(len(plan_of(problem).scenarios)))
    walks = (exercise(states, strikes, window, DEPENDENT["fp64"]) for states, _, strikes, window in paths)
    payoffs, fits = zip(*walks, strict=True)
    payoff = np.column_stack(payoffs)
    return {"payoff": payoff, "effect": _effects(problem, payoff)[0], "fits": np.array(fits)}


def _reference_s(params: Params, size: int) -> float:
    """About how many seconds of one core the reference takes for one scenario."""
    return _step_count(params) * (1e-3 + size * (int(params["assets"]) + 1) * 250e-9)


def _certify(problem: Problem, inputs: Columns, outputs: Columns, in_full: bool, threads: int) -> Certificate:
    """Certify the base case and some other scenarios, and check that every path's effects follow from its payoffs.

    The remaining scenarios' payoffs need only be numbers. A hash of the payoffs picks the scenarios, so a run can be
    repeated, but a kernel can't know which will be checked.
    """
    scenarios, epsilon = plan_of(problem).scenarios, float(np.finfo(problem.real).eps)
    most = len(scenarios) if in_full else max(1, int(_CERTIFYING_S / _reference_s(problem.params, problem.size)))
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
    """The length of a plane, and how many planes the variances and the spots get after the draws have theirs."""
    plan, length = plan_of(launch.problem), _step_count(launch.problem.params) * launch.tiles * launch.tile
    size_bytes = length * launch.problem.real().itemsize
    return length, plan.planes(launch.room_bytes // size_bytes - 2 * plan.assets, launch.buffer_bytes // size_bytes)


def _teams(launch: Launch) -> int:
    """The number of teams in a work-group. See TEAM in kernels/lib/regression.h."""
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


def _simulation_steps(launch: Launch, batch: ScenarioBatch) -> Iterator[Step]:
    """Simulate the tracks that a batch needs and that aren't yet stored."""
    groups = early_exercise.groups_per_plane(launch)
    layout = list(map(np.uint32, (_step_count(launch.problem.params), launch.row, batch.kept)))
    variance_shift, spot_shift = map(np.uint32, batch.shifts)
    if tracks := batch.variance_tracks:
        counts = [np.uint32(tracks.start), np.uint32(len(tracks)), *layout, variance_shift]
        buffers = ["variance_tracks", "variance_assets", "variance_draws", "variances"]
        yield Step("step_variances", [*counts, *buffers], len(tracks) * groups)
    if tracks := batch.spot_tracks:
        counts = [np.uint32(tracks.start), np.uint32(len(tracks)), *layout, variance_shift, spot_shift]
        buffers = ["spot_tracks", "spot_sources", "spot_draws", "variances", "spots"]
        yield Step("step_spots", [*counts, *buffers], len(tracks) * groups)


def _induction_steps(launch: Launch, batch: ScenarioBatch) -> Iterator[Step]:
    """Run the backward induction in each of a batch's scenarios."""
    params, real, scenarios = launch.problem.params, launch.problem.real, len(batch.scenarios)
    first_date, last_date, teams = _first_date(params), _step_count(params), _teams(launch)
    tiles = launch.tiles * teams
    induction = list(map(np.uint32, (last_date, first_date, batch.scenarios.start, scenarios)))
    layout = map(np.uint32, (launch.count, launch.row, batch.kept, *batch.shifts))
    paths: list[str | np.generic] = [
        *layout,
        real(side_of(params)),
        "scenarios",
        "scenario_tracks",
        "variances",
        "spots",
    ]
    yield Step("find_centres", [*induction, *paths, "fits"], scenarios * _date_count(params))
    for date in range(last_date, first_date - 1, -1):
        today = [np.uint32(date), np.uint32(tiles), real(params["strike"])]
        if date < last_date:
            yield Step("solve", [*induction, *today, "scenarios", "tile_sums", "fits"], scenarios)
        buffers = ["windows", "fits", "payoffs", "tile_sums"]
        yield Step("step_back", [*induction, *paths, *today, *buffers], ceil_div(scenarios, teams) * tiles)


def _steps(launch: Launch) -> Iterator[Step]:
    problem, plan, (_, planes) = launch.problem, plan_of(launch.problem), _planes(launch)
    steps, stride = np.uint32(_step_count(problem.params)), np.uint32(launch.row)
    groups = 2 * plan.assets * early_exercise.groups_per_plane(launch)
    yield Step("draw", [np.uint64(problem.seed), steps, stride, "variance_draws", "spot_draws"], groups)
    for batch in plan.batches(planes):
        yield from _simulation_steps(launch, batch)
        yield from _induction_steps(launch, batch)
    counts = [np.uint32(launch.count), stride, np.uint32(len(plan.scenarios)), np.uint32(len(plan.estimates))]
    strike = problem.real(problem.params["strike"])
    buffers = ["difference_scenarios", "difference_weights", "payoffs", "payoff", "effect", "effect_moments"]
    yield Step("take_differences", [*counts, strike, *buffers], launch.tiles * len(plan.estimates))


def _table(name: str, problem: Problem) -> Array:
    return plan_of(problem).tables[name]


def _fits_shape(problem: Problem) -> tuple[int, ...]:
    return len(plan_of(problem).scenarios), _date_count(problem.params), _FIT_LENGTH


def _scenario_count(params: Params) -> int:
    return len({each for group in greek_groups(params) for weights in group.values() for each in weights} | {()})


def _flops(problem: Problem) -> float:
    """The operations for one path: on each date, the draws, each track's step, and each scenario's regression."""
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
            ("scenarios", "each scenario's rate and spots"),
            ("scenario_tracks", "which simulated spot and variance each scenario uses for each asset"),
            ("windows", "each scenario's range of x in which early exercise can pay"),
            ("variance_tracks", "the constants of each simulated variance"),
            ("variance_assets", "the asset of each simulated variance"),
            ("spot_tracks", "the constants of each simulated spot, with its row of the Cholesky factor"),
            ("spot_sources", "the asset and the variance of each simulated spot"),
            ("difference_scenarios", "the scenarios that each estimate combines"),
            ("difference_weights", "each estimate's weights on those scenarios"),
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
    reference_s_per_item=lambda params: _scenario_count(params) * _reference_s(params, 1000) / 1000,
    tolerance_text=dict.fromkeys(("fp32", "fp64"), early_exercise.TOLERANCE_TEXT),
    means=(Mean("effect", lambda problem: plan_of(problem).estimates, lambda problem: problem.rounded("strike")),),
    why_misleading=why_misleading,
    work_unit="steps",
    work_per_item=lambda params: _scenario_count(params) * int(params["assets"]) * _step_count(params),
    flops_per_item=_flops,
    scratch_bytes_per_item=_track_bytes,
    implementations=(
        KernelText(
            source=KERNELS / "heston_greeks.h",
            gpu_shape=Shape(work_group_size=64, items_per_thread=8),
            cpu_shape=early_exercise.CPU_SHAPE,
            gpu_tunable=early_exercise.GPU_TUNABLE,
            cpu_tunable=early_exercise.CPU_TUNABLE,
            steps=_steps,
            scratch=_scratch,
            variant=lambda params: {"ASSETS": int(params["assets"])},
        ),
        NumbaKernels(source="finbench.kernels.numba.heston_greeks", steps=_steps, scratch=_scratch),
    ),
)
