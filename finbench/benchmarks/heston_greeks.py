"""The heston-greeks benchmark.

heston_scenarios.py makes the tables and the batches, and heston_steps.py lists the launches. The kernels are in
kernels/heston_greeks.h, and for Numba in heston_paths.py and heston_greeks.py. With Numba, the run that compiles them
can differ in the last bits from later runs.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math

import numpy as np

from finbench.benchmarks import certificates, early_exercise, heston_steps
from finbench.benchmarks.built_in import by_precision
from finbench.benchmarks.certificates import Certifier, Model
from finbench.benchmarks.early_exercise import side_of
from finbench.benchmarks.heston_doubts import why_misleading
from finbench.benchmarks.heston_scenarios import (
    Scenario,
    check_correlation,
    date_count,
    first_date,
    greek_groups,
    market_of,
    plan_of,
    reference_s,
    step_count,
)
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
    Mean,
    NumbaKernels,
    Number,
    Params,
    Problem,
    Shape,
    Table,
)

# FIT_LENGTH in kernels/lib/regression.h, for three variables.
_FIT_LENGTH = 9


def _check(params: Params) -> None:
    early_exercise.check_range(params, math.sqrt(max(float(params["variance"]), float(params["long_variance"]))), True)
    check_correlation(params)


def _simulate(params: Params, seed: int, scenario: Scenario, epsilon: float, paths: slice) -> tuple[Array, Array]:
    """The reference's states and their error bounds, for some paths of a scenario, on the dates that allow exercise."""
    from finbench.reference import heston

    steps, numbers = step_count(params), np.arange(paths.start, paths.stop)
    shape = (3, date_count(params), len(numbers))
    states, errors = np.empty(shape), np.empty(shape, np.float32)
    side, strike, market = side_of(params), float(params["strike"]), market_of(params, scenario)
    by_date = heston.states(market, numbers, seed=seed, steps=steps, side=side, strike=strike, epsilon=epsilon)
    for n, (state, error) in enumerate(itertools.islice(by_date, first_date(params) - 1, None)):
        states[:, n], errors[:, n] = state, error
    return states, errors


def _model(problem: Problem, epsilon: float, number: int) -> Model:
    params, scenario = dict(problem.params), plan_of(problem).scenarios[number]
    market, dates = market_of(params, scenario), np.arange(first_date(params), step_count(params) + 1)
    strikes = float(params["strike"]) * np.exp(-market.rate * market.expiry * dates / step_count(params))
    simulate = functools.partial(_simulate, params, problem.seed, scenario, epsilon)
    return Model(simulate, strikes, problem.tables["windows"][number].astype(np.float64))


def _effects(problem: Problem, payoffs: Array) -> tuple[Array, Array]:
    """Each path's effect on each estimate, and the sum of the sizes of that effect's terms."""
    plan = plan_of(problem)
    weights, estimates = np.zeros((payoffs.shape[1], len(plan.estimates))), np.arange(len(plan.estimates))
    np.add.at(weights, (plan.tables["difference_scenarios"], estimates[:, None]), plan.tables["difference_weights"])
    return payoffs @ weights, payoffs @ np.abs(weights)


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    models = (_model(problem, 0, number) for number in range(len(plan_of(problem).scenarios)))
    payoffs, fits = zip(*(certificates.exercised(model, problem.size) for model in models), strict=True)
    payoff = np.column_stack(payoffs)
    return {"payoff": payoff, "effect": _effects(problem, payoff)[0], "fits": np.array(fits)}


def _certify(problem: Problem, inputs: Columns, outputs: Columns, in_full: bool, threads: int) -> Certificate:
    """Certify some of the payoffs, and check that every path's effects follow from its payoffs."""
    limits = np.finfo(problem.real)
    model_of = functools.partial(_model, problem, float(limits.eps))
    cost_s = functools.partial(reference_s, problem.params)
    certifier = Certifier(problem, model_of, cost_s, outputs["fits"], outputs["payoff"], threads)
    found = certifier.certificate(outputs, in_full)
    effects, sizes = _effects(problem, np.nan_to_num(outputs["payoff"].astype(np.float64), posinf=0, neginf=0))
    tolerances = {**found.tolerances, "effect": 4 * float(limits.eps) * sizes + float(limits.tiny)}
    return dataclasses.replace(found, expected={**found.expected, "effect": effects}, tolerances=tolerances)


def _reference_bytes(problem: Problem) -> int:
    """The paths that are walked, the payoffs with their effects and tolerances, and the device's evidence."""
    walking = certificates.walking_bytes(problem.size, date_count(problem.params))
    evidence = problem.real().itemsize * heston_steps.evidence_length(problem, certificates.BLOCK_PATHS)
    return walking + 48 * len(plan_of(problem).scenarios) * problem.size + evidence


def _table(name: str, problem: Problem) -> Array:
    return plan_of(problem).tables[name]


def _fits_shape(problem: Problem) -> tuple[int, ...]:
    return len(plan_of(problem).scenarios), date_count(problem.params), _FIT_LENGTH


def _scenario_count(params: Params) -> int:
    return len({each for group in greek_groups(params) for weights in group.values() for each in weights} | {()})


def _flops(problem: Problem) -> float:
    """The operations for one path: on each date, the draws, each track's step, and each scenario's regression."""
    plan, steps = plan_of(problem), step_count(problem.params)
    variances, spots = (len(plan.tables[name]) for name in ("variance_tracks", "spot_tracks"))
    in_draws = 2 * plan.assets * by_precision(problem, 5, 40)
    in_tracks = variances * by_precision(problem, 26, 70) + spots * (by_precision(problem, 40, 58) + plan.assets)
    dates = date_count(problem.params)
    return steps * (in_draws + in_tracks) + dates * len(plan.scenarios) * (83 + 2 * plan.assets)


def _track_bytes(problem: Problem) -> float:
    plan = plan_of(problem)
    planes = 2 * plan.assets + len(plan.tables["variance_tracks"]) + len(plan.tables["spot_tracks"])
    return 2 * problem.real().itemsize * planes * step_count(problem.params)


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
    reference_bytes=_reference_bytes,
    probes=tuple({"steps": steps} for steps in (1, 2, 7)),
    reference_s_per_item=lambda params: _scenario_count(params) * reference_s(params, 1000) / 1000,
    tolerance_text=dict.fromkeys(("fp32", "fp64"), early_exercise.TOLERANCE_TEXT),
    means=(Mean("effect", lambda problem: plan_of(problem).estimates, lambda problem: problem.rounded("strike")),),
    why_misleading=why_misleading,
    work_unit="steps",
    work_per_item=lambda params: _scenario_count(params) * int(params["assets"]) * step_count(params),
    flops_per_item=_flops,
    scratch_bytes_per_item=_track_bytes,
    implementations=(
        KernelText(
            source=KERNELS / "heston_greeks.h",
            gpu_shape=Shape(work_group_size=64, items_per_thread=8),
            cpu_shape=early_exercise.CPU_SHAPE,
            gpu_tunable=early_exercise.GPU_TUNABLE,
            cpu_tunable=early_exercise.CPU_TUNABLE,
            steps=heston_steps.steps,
            scratch=heston_steps.scratch,
            variant=lambda params: {"ASSETS": int(params["assets"])},
        ),
        NumbaKernels(
            source="finbench.kernels.numba.heston_greeks", steps=heston_steps.steps, scratch=heston_steps.scratch
        ),
    ),
)
