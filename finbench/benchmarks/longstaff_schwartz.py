"""The longstaff-schwartz benchmark."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from finbench.benchmarks import certificates, early_exercise, misleading, one_option
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.benchmarks.certificates import Certifier, Model
from finbench.benchmarks.early_exercise import side_of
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
    Estimate,
    Launch,
    Mean,
    Params,
    Problem,
    Scratch,
    Shape,
    Step,
    Table,
)

# SUMS and FIT_LENGTH in kernels/lib/regression.h, for one variable.
_SUMS, _FIT_LENGTH = 11, 5


def _dates(params: Params) -> int:
    return int(params["steps"])


def _windows(problem: Problem) -> Array:
    terms, side = one_option.terms(problem), side_of(problem.params)
    dt = terms["expiry"] / _dates(problem.params)
    return np.array([early_exercise.window(side, terms["rate"], terms["dividend"], dt)], float)


def _simulate(problem_terms: Mapping[str, Any], error: float, paths: slice) -> tuple[Array, Array]:
    """Some paths' states, and bounds on their errors, from `error`, which is relative to the spot plus the strike."""
    from finbench.reference.longstaff_schwartz import exercise_values

    states = np.ascontiguousarray(exercise_values(np.arange(paths.start, paths.stop), **problem_terms))[np.newaxis]
    return states, error * np.minimum(2 - states if problem_terms["is_put"] else 2 + states, 1e30)


def _model(problem: Problem) -> Model:
    terms, steps = one_option.terms(problem), _dates(problem.params)
    strikes = terms["strike"] * np.exp(-terms["rate"] * terms["expiry"] * np.arange(1, steps + 1) / steps)
    all_terms = {**terms, "seed": problem.seed, "steps": steps, "is_put": one_option.is_put(problem)}
    simulate = functools.partial(_simulate, all_terms, _path_error(problem))
    return Model(simulate, strikes, problem.tables["windows"][0].astype(np.float64))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    found = certificates.exercised(_model(problem), problem.size)
    return dict(zip(("payoff", "fits"), found, strict=True))


def _reference_s(params: Params, paths: int) -> float:
    return 200e-9 * _dates(params) * paths


def _path_error(problem: Problem) -> float:
    """A bound on a path's rounding error, relative to the spot plus the strike.

    It comes from the sum of the draws, from the drifts, and in fp32 from one draw whose uniform is near 1.
    """
    _, _, expiry, rate, dividend, volatility = one_option.terms(problem).values()
    root_steps, deviation = math.sqrt(_dates(problem.params)), volatility * math.sqrt(expiry)
    epsilon = float(np.finfo(problem.real).eps)
    exponents = 1 + (abs(rate) + abs(dividend)) * expiry + deviation**2 + deviation * root_steps / 2
    rounded_uniform = 3 * math.sqrt(epsilon) * deviation / root_steps if problem.precision == "fp32" else 0
    return 32 * epsilon * exponents + rounded_uniform


def _certify(problem: Problem, inputs: Columns, outputs: Columns, in_full: bool, threads: int) -> Certificate:
    fits, payoffs = outputs["fits"][np.newaxis], outputs["payoff"][:, np.newaxis]
    cost_s = functools.partial(_reference_s, problem.params)
    found = Certifier(problem, lambda _: _model(problem), cost_s, fits, payoffs, threads).certificate(outputs, in_full)
    expected, tolerances = ({"payoff": np.ravel(each["payoff"])} for each in (found.expected, found.tolerances))
    return dataclasses.replace(found, expected=expected, tolerances=tolerances)


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    from finbench.reference.longstaff_schwartz import lattice_price

    price, terms, deviation = estimates["price"], one_option.terms(problem), one_option.deviation(problem)
    is_put = one_option.is_put(problem)
    # With a dividend, exercise cuts a call's tail short.
    tail = None if is_put or terms["dividend"] > 0 else misleading.heavy_tail(deviation**2, problem.size)
    if why := tail or misleading.few_paths_pay(price, deviation > 0):
        return why
    best = lattice_price(steps=_dates(problem.params), is_put=is_put, **terms)
    allowance = early_exercise.USUAL_BIAS * best + _path_error(problem) * one_option.scale(problem)
    return misleading.outside(price, best - allowance, best + allowance, f"a binomial tree gives {best:.4g}")


def _scratch(launch: Launch) -> Mapping[str, Scratch]:
    dates, tiles = _dates(launch.problem.params), launch.tiles
    per_block = ceil_div(certificates.BLOCK_PATHS, launch.tile)

    def evidence(sums: Array) -> Columns:
        """A kernel text stores each date's sums by sum and then by tile, and Numba the other way round."""
        by_tile = sums.reshape(dates, _SUMS, tiles) if launch.shape else sums.reshape(dates, tiles, -1).swapaxes(1, 2)
        with np.errstate(all="ignore"):
            by_block = np.add.reduceat(by_tile[1:], range(0, tiles, per_block), axis=2, dtype=np.float64)
        return certificates.evidence(by_block[np.newaxis], per_block * launch.tile)

    is_needed = certificates.needs_evidence(_reference_s(launch.problem.params, launch.count))
    return {
        "values": Scratch(dates * tiles * launch.tile),
        "tile_sums": Scratch(dates * _SUMS * tiles, evidence=evidence if is_needed else None),
    }


def _steps(launch: Launch) -> Iterator[Step]:
    problem, terms, last_date = launch.problem, one_option.terms(launch.problem), _dates(launch.problem.params)
    steps, count, stride, tiles = map(np.uint32, (last_date, launch.count, launch.row, launch.tiles))
    strike, log_discount = problem.real(terms["strike"]), problem.real(-terms["rate"] * terms["expiry"] / last_date)
    model: list[np.generic] = [np.uint64(problem.seed), steps, stride, *one_option.scalars(problem)]
    yield Step("simulate", [*model, "values"], early_exercise.groups_per_plane(launch))

    paths: list[str | np.generic] = [count, stride, "values"]
    yield Step("find_centres", [steps, *paths, "fits"], last_date)
    # Each work-group of the fused kernel adds up every tile's sums, which pays only while the tiles are few.
    threads = launch.shape.work_group_size if launch.shape else 1
    is_fused = threads > 1 and launch.tiles <= threads
    for date in range(last_date, 0, -1):
        today = [np.uint32(date), tiles, strike, log_discount]
        if date < last_date and is_fused:
            yield Step("solve_and_step_back", [*paths, *today, "windows", "fits", "payoff", "tile_sums"])
            continue
        if date < last_date:
            yield Step("solve", [*today, "tile_sums", "fits"], 1)
        yield Step("step_back", [steps, *paths, *today, "windows", "fits", "payoff", "tile_sums"])
    yield Step("average", [count, strike, "payoff", "payoff_moments"])


LONGSTAFF_SCHWARTZ = Benchmark(
    name="longstaff-schwartz",
    summary="A Bermudan option, by regression on paths",
    items="paths",
    default_size=200_000,
    default_precision="fp64",
    parameters=(
        Choice("type", ("put", "call"), "the option's side"),
        # The first row of Longstaff and Schwartz's Table 1.
        *one_option.parameters(spot=36.0, strike=40.0, rate=0.06),
        Count("steps", 50, 1, early_exercise.MOST_STEPS, "dates on which it may be exercised"),
    ),
    check_params=lambda params: early_exercise.check_range(params, float(params["volatility"]), side_of(params) > 0),
    tables=(Table("windows", "the range of x in which early exercise can pay", _windows),),
    outputs=(Column("payoff", "discounted, in the spot's currency", nonnegative=True),),
    aggregates=(
        Aggregate("fits", "each date's centre and coefficients", shape=lambda p: (_dates(p.params), _FIT_LENGTH)),
    ),
    splittable=False,
    reference=_reference,
    certify=_certify,
    reference_bytes=lambda problem: (
        certificates.walking_bytes(problem.size, _dates(problem.params)) + 80 * problem.size
    ),
    probes=tuple({"steps": steps} for steps in (1, 2, 7)),
    reference_s_per_item=lambda params: _reference_s(params, 1),
    tolerance_text=dict.fromkeys(("fp32", "fp64"), early_exercise.TOLERANCE_TEXT),
    means=(Mean("payoff", "price", lambda problem: problem.rounded("strike")),),
    why_misleading=_why_misleading,
    work_unit="steps",
    work_per_item=_dates,
    flops_per_item=lambda problem: by_precision(problem, 76, 126) * _dates(problem.params),
    scratch_bytes_per_item=lambda problem: 2 * problem.real().itemsize * _dates(problem.params),
    implementations=text_and_numba(
        "longstaff_schwartz",
        Shape(work_group_size=256, items_per_thread=8),
        early_exercise.CPU_SHAPE,
        {**early_exercise.GPU_TUNABLE, "work_group_size": (64, 128, 256)},
        early_exercise.CPU_TUNABLE,
        steps=_steps,
        scratch=_scratch,
    ),
)
