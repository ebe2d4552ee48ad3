"""The cva benchmark."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from finbench.benchmarks import misleading, tails
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.counts import ceil_div
from finbench.kernels.arrays import cva as on_arrays
from finbench.spec import (
    CPU_VECTOR_WIDTH,
    Aggregate,
    Array,
    ArrayFunction,
    Benchmark,
    Check,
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
    uniforms,
)

# In epsilons of a trade's spot plus its discounted strike, since the kernels' N(d) errs in absolute terms.
_EACH_TRADE = 8
# The numbers in a Terms of kernels/cva.h.
_TERMS_LENGTH = 8
# The rough size of a loss or an exposure. See Mean.scale.
_SCALE = 1000.0


def _counts(params: Params) -> tuple[int, int, int]:
    return int(params["trades"]), int(params["assets"]), int(params["dates"])


def _expiries(params: Params) -> Array:
    """The trades' expiries, spread evenly up to 1.25 horizons, so that the last date has trades left."""
    trades = int(params["trades"])
    return float(params["horizon"]) * (5 * (2 * np.arange(trades) + 1) / (8 * trades))


def _times(params: Params) -> Array:
    dates = int(params["dates"])
    return float(params["horizon"]) * (np.arange(1, dates + 1) / dates)


def _valuations(params: Params) -> int:
    return max(1, int((int(params["trades"]) - np.searchsorted(_expiries(params), _times(params), "right")).sum()))


def _book(problem: Problem) -> Array:
    params, streams = problem.params, ("netting_set", "type", "long", "quantity", "strike")
    netting_set, kind, long, quantity, strike = (uniforms(problem.seed, n, 0, int(params["trades"])) for n in streams)
    columns = (
        np.floor(netting_set * int(params["netting_sets"])),
        np.where(kind < 0.5, -1, 1),
        np.where(long < float(params["long_share"]), 100, -100) * np.floor(1 + 10 * quantity),
        0.7 + 0.6 * strike,
        _expiries(params),
    )
    return np.column_stack(columns)


def _volatilities(problem: Problem) -> Array:
    return 0.15 + 0.3 * uniforms(problem.seed, "volatility", 0, int(problem.params["assets"]))


def _calendar(problem: Problem) -> Array:
    """Each date's time, first live trade and weight in the loss. The rounded times decide which trades are live."""
    params, times = problem.params, _times(problem.params)
    rate, hazard, recovery = (float(params[name]) for name in ("rate", "hazard", "recovery"))
    defaults = np.exp(-hazard * (times - times[0])) * -np.expm1(-hazard * times[0])
    first_live = np.searchsorted(_expiries(params).astype(problem.real), times.astype(problem.real), "right")
    return np.column_stack([times, first_live, (1 - recovery) * np.exp(-rate * times) * defaults])


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference import cva

    tables, rate = {name: table.astype(np.float64) for name, table in problem.tables.items()}, problem.rounded("rate")
    volatilities, (times, _, weights) = tables["volatilities"], tables["calendar"].T
    book = cva.Book(np.arange(len(tables["book"])) % len(volatilities), *tables["book"].T)
    epsilon = float(np.finfo(problem.real).eps)
    spots, spot_errors = cva.spots(
        indices, problem.seed, times, volatilities, rate, problem.rounded("correlation"), epsilon
    )
    exposure, errors = np.empty((2, len(indices), len(times)))
    for date, time in enumerate(times):
        exposure[:, date] = cva.exposure(book, spots[..., date], time, volatilities, rate)
        live = book.expiry > time
        sizes, count = np.abs(book.quantity) * live, max(live.sum(), 1)
        held = np.bincount(book.asset, sizes, len(volatilities))[:, np.newaxis] * spots[..., date]
        gross = held.sum(axis=0) + sizes @ (book.strike * np.exp(rate * (time - book.expiry)))
        # The trades' independent errors, those that they share, and the running sums.
        roundings = _EACH_TRADE / np.sqrt(count) + 1 + np.sqrt(count / int(problem.params["netting_sets"])) / 16
        errors[:, date] = roundings * epsilon * gross + 2 * np.linalg.norm(held * spot_errors[..., date], axis=0)
    # A matrix product would round a path's sum by its place in the block.
    loss = (exposure * weights).sum(axis=1)
    in_loss = errors @ weights + len(times) * epsilon * loss + float(np.finfo(problem.real).tiny)
    return {"loss": loss, "exposure": exposure, "in_loss": in_loss, "in_exposure": errors}


def _aggregate(problem: Problem, indices: Array, outputs: Columns) -> Columns:
    return {"tails": tails.highest(problem, outputs["exposure"].T, filler=0)}


def _checks(problem: Problem, indices: Array, inputs: Columns, outputs: Columns) -> Iterator[Check]:
    wrong = np.sort(outputs["tails"]) != _aggregate(problem, indices, outputs)["tails"]
    yield Check("number of the dates' highest exposures that the device missed", wrong.sum(), 0, 0)


def _quantiles(problem: Problem, launches: Sequence[Columns]) -> Mapping[str, Estimate]:
    return {f"pfe_{n}": Estimate(tail[-1]) for n, tail in enumerate(tails.merged(problem, launches), 1)}


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    """The long calls that are live on the last date have the heaviest tail: that of a basket of their assets."""
    _, side, quantity, _, expiry = problem.tables["book"].astype(np.float64).T
    volatilities, (times, _, losses) = problem.tables["volatilities"].astype(np.float64), problem.tables["calendar"].T
    calls = quantity * ((side > 0) & (quantity > 0) & (expiry > times[-1]))
    weights = np.bincount(np.arange(len(calls)) % len(volatilities), calls, len(volatilities)) / max(calls.sum(), 1)
    covariances = problem.rounded("correlation") * np.outer(volatilities, volatilities)
    np.fill_diagonal(covariances, volatilities**2)
    log_variance = math.log1p(weights @ np.expm1(covariances * times[-1]) @ weights)
    can_lose = bool(losses[0] > 0 and (quantity[expiry > times[0]] > 0).any())
    return misleading.heavy_tail(log_variance, problem.size) or misleading.few_paths_pay(estimates["cva"], can_lose)


def _scratch(launch: Launch) -> Mapping[str, Scratch]:
    (trades, assets, dates), paths = _counts(launch.problem.params), launch.tiles * launch.tile
    lengths = {"terms": _TERMS_LENGTH * dates * trades, "log_spots": dates * assets * paths, "exposures": dates * paths}
    return {name: Scratch(length) for name, length in lengths.items()}


def _steps(launch: Launch) -> Iterator[Step]:
    problem, real, count, row = launch.problem, launch.problem.real, np.uint32(launch.count), np.uint32(launch.row)
    trades, assets, dates = map(np.uint32, _counts(problem.params))
    rate, correlation = real(problem.params["rate"]), real(problem.params["correlation"])
    groups = ceil_div(int(trades) * int(dates), launch.shape.work_group_size if launch.shape else 1)
    yield Step("prepare", [trades, assets, dates, rate, "book", "volatilities", "calendar", "terms"], groups)
    draws: list[np.generic] = [np.uint64(launch.first), np.uint64(problem.seed), assets, dates, row, rate, correlation]
    yield Step("simulate", [*draws, "volatilities", "calendar", "log_spots"], int(assets) * launch.tiles)
    yield Step(
        "revalue", [trades, assets, row, "calendar", "terms", "log_spots", "exposures"], int(dates) * launch.tiles
    )
    written = ["loss", "exposure", "loss_moments", "exposure_moments"]
    yield Step("add_losses", [count, dates, row, real(_SCALE), "calendar", "exposures", *written])
    wanted = np.uint32(tails.kept(problem, launch.count))
    yield Step("find_tails", [count, row, wanted, "exposures", "tails"], int(dates))


def _date_count(problem: Problem) -> int:
    return int(problem.params["dates"])


def _flops(problem: Problem) -> float:
    _, assets, dates = _counts(problem.params)
    in_paths = assets * dates * by_precision(problem, 37, 120)
    return in_paths + _valuations(problem.params) * by_precision(problem, 42, 116)


def _path_bytes(problem: Problem) -> float:
    """The traffic of writing and reading a path's spots and exposure on each date."""
    _, assets, dates = _counts(problem.params)
    return 2 * problem.real().itemsize * (assets + 1) * dates


CVA = Benchmark(
    name="cva",
    summary="Counterparty exposure, by full revaluation",
    items="paths",
    default_size=10_000,
    most_size=10**9,
    default_precision="fp32",
    parameters=(
        Count("trades", 2000, 1, 100_000, "European options in the book"),
        Number("long_share", 0.6, 0, 1, "the chance that a trade is long"),
        Count("assets", 50, 1, 1000, "lognormal underlyings"),
        Number("correlation", 0.3, 0, 1, "between any two of them"),
        Count("netting_sets", 20, 1, 200, "among which the trades are spread"),
        Count("dates", 20, 1, 500, "evenly spaced, up to the horizon"),
        Number("horizon", 5.0, 0.01, 30, "years"),
        Number("rate", 0.03, -0.1, 0.25, "a year; 0.05 is 5%"),
        Number("hazard", 0.02, 0, 5, "the counterparty's rate of default, a year"),
        Number("recovery", 0.4, 0, 1, "the share of an exposure that is recovered"),
    ),
    tables=(
        Table("book", "each trade's netting set, side, quantity, strike and expiry", _book),
        Table("volatilities", "each asset's", _volatilities),
        Table("calendar", "each date's time, first live trade and weight in the loss", _calendar),
    ),
    outputs=(
        Column("loss", "discounted, and weighted by the chances of default", nonnegative=True),
        Column("exposure", "on each date, after netting", nonnegative=True, shape=lambda p: (_date_count(p),)),
    ),
    aggregates=(
        Aggregate(
            "tails", "each date's highest exposures", shape_by_count=lambda p, n: (_date_count(p), tails.kept(p, n))
        ),
    ),
    reference=_reference,
    tolerances=lambda problem, inputs, expected: {name: expected[f"in_{name}"] for name in ("loss", "exposure")},
    aggregate=_aggregate,
    checks=_checks,
    reference_bytes=lambda problem: tails.host_bytes(problem, _date_count(problem)),
    # With few trades, and all of them long, none can hide in a sum or in a netting set that owes.
    probes=({"trades": 7, "assets": 3, "dates": 5, "long_share": 1.0},),
    reference_s_per_item=lambda params: (
        70e-9 * (_valuations(params) + 2 * int(params["assets"]) * int(params["dates"]))
    ),
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"), "about 2 epsilons × (spot + strike) for each live trade, plus its path's rounding"
    ),
    means=(
        Mean("loss", "cva", lambda problem: _SCALE),
        Mean("exposure", lambda p: [f"exposure_{n + 1}" for n in range(_date_count(p))], lambda problem: _SCALE),
    ),
    estimates=_quantiles,
    why_misleading=_why_misleading,
    work_unit="valuations",
    work_per_item=_valuations,
    flops_per_item=_flops,
    scratch_bytes_per_item=_path_bytes,
    implementations=text_and_numba(
        "cva",
        gpu_shape=Shape(work_group_size=128, items_per_thread=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=4, vector_width=CPU_VECTOR_WIDTH),
        steps=_steps,
        scratch=_scratch,
        variant=lambda params: {"NETTING_SETS": int(params["netting_sets"])},
        gpu_tunable={"work_group_size": (32, 64, 128, 256), "items_per_thread": (1, 2, 4), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1, 4, 16), "work_group_size": (1,)},
        on_arrays=ArrayFunction(make=on_arrays.exposures, temporary_bytes=on_arrays.temporary_bytes, own_draws=True),
    ),
)
