"""The autocallable benchmark."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from finbench.benchmarks import misleading
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.counts import ceil_div
from finbench.errors import InputError
from finbench.reference.ssvi import Surface
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Array,
    Benchmark,
    Column,
    Columns,
    Count,
    Estimate,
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

if TYPE_CHECKING:
    from finbench.reference.autocallable import Market, Note, Outcomes, Schedule

# Dupire's variance is divided by the density's factor, so a surface on the very edge of arbitrage is refused too.
_LEAST_DENSITY_FACTOR = 0.001
# This stands for the log of a barrier of 0, which every spot is above.
_LOG_OF_ZERO = -1e30
# Besides one for each asset, a path's state has its lowest spot and its unpaid coupons.
_FURTHER_STATES = 2


def _check_params(params: Params) -> None:
    assets, steps, observations = (int(params[name]) for name in ("assets", "steps", "observations"))
    if steps < observations:
        raise InputError(f"steps ({steps:,}) must be at least observations ({observations:,}): each date ends a step.")
    if 1 + (assets - 1) * float(params["correlation"]) < 0:
        raise InputError(f"{assets} assets can't all have a correlation below -1/{assets - 1} with one another.")
    surface = Surface(float(params["skew"]), float(params["smile"]))
    variance = (float(params["volatility"]) * (1 + (assets - 1) / 10)) ** 2 * float(params["expiry"])
    if surface.least_density_factor(variance) < _LEAST_DENSITY_FACTOR:
        raise InputError(
            f"With smile={surface.smile:g} and skew={surface.skew:g}, the volatility surface has butterfly arbitrage "
            "before expiry, or very nearly, so it has no local volatility. Lower smile."
        )


def _market(params: Params) -> Market:
    from finbench.reference.autocallable import Market

    return Market(int(params["assets"]), *(float(params[name]) for name in Market._fields[1:]))


def _schedule(params: Params) -> Schedule:
    from finbench.reference.autocallable import Schedule

    return Schedule(float(params["expiry"]), int(params["observations"]), int(params["steps"]))


def _note(params: Params) -> Note:
    from finbench.reference.autocallable import Note

    coupon, *barriers = (float(params[name]) for name in Note._fields)
    return Note(coupon, *(math.log(barrier) if barrier else _LOG_OF_ZERO for barrier in barriers))


def _volatilities(problem: Problem) -> Array:
    from finbench.reference.autocallable import local_volatilities

    return local_volatilities(_market(problem.params), _schedule(problem.params))


def _lines(problem: Problem) -> Array:
    """The volatilities as a Line of kernels/autocallable.h for each cell, so that a look-up is a single load."""
    from finbench.reference.autocallable import NODES, slopes

    table, nodes = _volatilities(problem), np.maximum(np.arange(len(NODES) + 1) - 1, 0)
    return np.stack([table[..., nodes] - slopes(table) * NODES[nodes], slopes(table)], axis=-1)


def _calendar(problem: Problem) -> Array:
    """A Period of kernels/autocallable.h for each observation date."""
    market, schedule = _market(problem.params), _schedule(problem.params)
    dates, dt, carry = schedule.dates[1:], schedule.step_lengths, market.rate - market.dividend
    at_end = (schedule.steps_by_date[1:], dates, np.exp(-market.rate * dates), carry * dates)
    return np.column_stack([*at_end, carry * dt, dt / 2, *(weight * np.sqrt(dt) for weight in market.mixing)])


def _outcomes(problem: Problem, levels: Columns, every: bool) -> Outcomes:
    from finbench.reference.autocallable import Levels, outcomes

    params, limits = problem.params, np.finfo(problem.real)
    own = Levels(*(levels[name] for name in Levels._fields))
    found = outcomes(own, float(params["rate"]), _schedule(params), _note(params), float(limits.eps), every)
    # An exponential near the end of the normal numbers may be 0, and the discount factor may then be large.
    return found._replace(error=found.error + float(limits.tiny / limits.eps))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.autocallable import simulate

    params, epsilon = problem.params, float(np.finfo(problem.real).eps)
    levels = simulate(indices, problem.seed, _market(params), _schedule(params), _note(params), epsilon)._asdict()
    found = _outcomes(problem, levels, every=False)
    return {"payoff": found.payoff, "life": found.life, "in_payoff": found.error, **levels}


def _reconcile(problem: Problem, inputs: Columns, expected: Columns, got: Columns) -> Columns:
    """Of the ways in which rounding lets each path end, the one that is nearest to the device's."""
    found, count = _outcomes(problem, expected, every=True), len(expected["payoff"])
    if len(found.path) == count:
        return expected
    # Clipping keeps the distances from an absurd answer apart, so that it gets the lowest or the highest outcome.
    payoff = np.clip(got["payoff"].astype(np.float64), 0, 2 * found.payoff.max())[found.path]
    life = np.clip(got["life"].astype(np.float64), 0, found.life.max())[found.path]
    dates_apart = np.rint(np.abs(life - found.life) * int(problem.params["observations"]) / problem.rounded("expiry"))
    order = np.lexsort((np.abs(payoff - found.payoff) - found.error, dates_apart, found.path))
    nearest = order[np.searchsorted(found.path, np.arange(count))]
    return {**expected, "payoff": found.payoff[nearest], "life": found.life[nearest], "in_payoff": found.error[nearest]}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    return {"payoff": expected["in_payoff"], "life": 2 * float(np.finfo(problem.real).eps) * expected["life"]}


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    from finbench.benchmarks.autocallable_doubts import why_too_coarse

    why = why_too_coarse(_market(problem.params), _schedule(problem.params))
    return why or misleading.few_paths_pay(estimates["price"], is_random=True)


def _scratch(launch: Launch) -> Mapping[str, Scratch]:
    """Numba's kernel keeps a tile's state in arrays of its own."""
    states = int(launch.problem.params["assets"]) + _FURTHER_STATES
    return {"state": Scratch(states * launch.tiles * launch.tile)} if launch.shape else {}


def _steps(launch: Launch) -> Iterator[Step]:
    problem = launch.problem
    paths: list[np.generic] = [np.uint64(launch.first), np.uint32(launch.count), np.uint64(problem.seed)]
    note: list[np.generic] = [np.uint32(problem.params["observations"]), *map(problem.real, _note(problem.params))]
    buffers = ["lines", "calendar", "payoff", "life", "payoff_moments", "life_moments", *_scratch(launch)]
    yield Step("autocallable", [*paths, *note, *buffers])


def _asset_steps(params: Params) -> int:
    return int(params["assets"]) * int(params["steps"])


def _flops(problem: Problem) -> float:
    """For a path that is never called. A step has pairs of draws, each asset's look-up and move, and the forward."""
    assets = int(problem.params["assets"])
    return int(problem.params["steps"]) * (ceil_div(assets, 2) * by_precision(problem, 8.5, 72) + 12 * assets + 4)


AUTOCALLABLE = Benchmark(
    name="autocallable",
    summary="A worst-of note under local volatility",
    items="paths",
    default_size=262_144,
    default_precision="fp32",
    parameters=(
        Count("assets", 4, 1, 8, "the note is on the worst of them"),
        Number("expiry", 3.0, 0.01, 30, "years"),
        Count("observations", 12, 1, 1000, "evenly spaced dates, up to expiry"),
        Count("steps", 756, 1, 10_000, "time steps to expiry, at least one for each observation"),
        Number("rate", 0.03, -0.2, 0.5, "a year; 0.05 is 5%"),
        Number("dividend", 0.01, -0.2, 0.5, "each asset's yield, a year"),
        Number("correlation", 0.5, -1, 1, "between any two assets"),
        Number("volatility", 0.25, 0.01, 2, "the first asset's, at the money; each next one has a tenth of it more"),
        Number("skew", -0.6, -0.99, 0.99, "the surface's tilt"),
        Number("smile", 0.8, 0, 5, "the surface's curvature; 0 is flat volatility"),
        Number("coupon", 0.025, 0, 1, "due on each observation date, on a notional of 1"),
        Number("coupon_barrier", 0.7, 0, 100, "coupons are paid at or above it; every spot starts at 1"),
        Number("call_barrier", 1.0, 0, 100, "the note ends at or above it"),
        Number("knock_in", 0.6, 0, 100, "the notional is at risk once the worst spot has been below it"),
    ),
    check_params=_check_params,
    tables=(
        Table("volatilities", "Dupire's, by row, asset and node", _volatilities),
        Table("lines", "an aid: those as an intercept and a slope for each cell", _lines),
        Table("calendar", "an aid: each observation period's constants", _calendar),
    ),
    outputs=(
        Column("payoff", "discounted, on a notional of 1", nonnegative=True),
        Column("life", "years until the note is called or expires", nonnegative=True),
    ),
    reference=_reference,
    reconcile=_reconcile,
    tolerances=_tolerances,
    # The first has uneven periods and both streams of draws. In the second every payoff shows its path's last spot.
    probes=(
        {"assets": 5, "observations": 4, "steps": 23, "expiry": 3.0, "volatility": 0.25, "skew": -0.6, "smile": 0.8},
        {"observations": 1, "steps": 9, "call_barrier": 100.0, "knock_in": 100.0},
    ),
    reference_s_per_item=lambda params: 100e-9 * (_asset_steps(params) + 10 * int(params["observations"])),
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"), "each path's own rounding, within which a comparison with a barrier may go either way"
    ),
    means=(Mean("payoff", "price"), Mean("life", "life")),
    why_misleading=_why_misleading,
    work_unit="asset steps",
    work_per_item=_asset_steps,
    work_share=lambda problem, estimates: min(estimates["life"].value / float(problem.params["expiry"]), 1),
    flops_per_item=_flops,
    scratch_bytes_per_item=lambda problem: problem.real().itemsize * (int(problem.params["assets"]) + _FURTHER_STATES),
    implementations=text_and_numba(
        "autocallable",
        gpu_shape=Shape(work_group_size=256, items_per_thread=4),
        cpu_shape=Shape(work_group_size=1, items_per_thread=16, vector_width=CPU_VECTOR_WIDTH),
        steps=_steps,
        scratch=_scratch,
        variant=lambda params: {"ASSETS": int(params["assets"])},
        gpu_tunable={"work_group_size": (64, 128, 256, 512), "items_per_thread": (1, 2, 4, 8), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (8, 16, 32), "work_group_size": (1,)},
    ),
)
