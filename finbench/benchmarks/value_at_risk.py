"""The value-at-risk benchmark."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from finbench.benchmarks import tails
from finbench.benchmarks.built_in import by_precision
from finbench.counts import ceil_div
from finbench.kernels import KERNELS
from finbench.kernels.arrays import value_at_risk as on_arrays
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
    KernelText,
    Launch,
    NumbaKernels,
    Params,
    Problem,
    Scratch,
    Shape,
    Step,
    Table,
    uniforms,
)

if TYPE_CHECKING:
    from finbench.reference.value_at_risk import Market

# The value at risk is exceeded in one scenario in this many.
_ONE_IN = 100
# With fewer scenarios, too few lie in the tail for a standard error to mean what it says.
_LEAST_FOR_ERRORS = 2000
# In epsilons of the desks' gross loss: how far rounding may move the firm's.
_IN_TOTAL = 4
# As in kernels/lib/matrix_product.h.
_DEPTH_UNIT = 16


def _counts(params: Params) -> tuple[int, int]:
    return int(params["factors"]), int(params["desks"])


def _signed(problem: Problem, stream: str, columns: str) -> Array:
    """A table with a row for each factor, uniform from −1 to 1."""
    shape = int(problem.params["factors"]), int(problem.params[columns])
    return np.reshape(2 * uniforms(problem.seed, stream, 0, math.prod(shape)) - 1, shape)


def _loadings(problem: Problem) -> Array:
    """Draw 0 moves all the factors one way, and three more are nearly as strong. The others share what is left."""
    table = _signed(problem, "loading", "factors")
    table[0] = 1 + table[0] / 2
    table[4:] *= 1.5 / math.sqrt(len(table))
    volatilities = 0.02 + 0.04 * uniforms(problem.seed, "volatility", 0, len(table))
    return np.asarray(table * (volatilities / np.sqrt(sum(row * row for row in table))))


@functools.lru_cache(1)
def _market(benchmark: Benchmark, precision: str, seed: int, factors: int, desks: int) -> "Market":
    """It takes longer to make than a block of scenarios takes to value."""
    from finbench.reference.value_at_risk import market_of

    tables = Problem(benchmark, precision, 1, {"factors": factors, "desks": desks}, seed).tables
    return market_of(*(table.astype(np.float64, copy=False) for table in tables.values()))


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.value_at_risk import losses

    market = _market(problem.benchmark, problem.precision, problem.seed, *_counts(problem.params))
    loss, errors = losses(indices, problem.seed, market, float(np.finfo(problem.real).eps))
    return {"loss": loss, "in_loss": errors}


def _aggregate(problem: Problem, indices: Array, outputs: Columns) -> Columns:
    loss = outputs["loss"]
    each = (loss.sum(axis=1, dtype=np.float64)[np.newaxis], loss.T)
    return {"tails": np.vstack([tails.highest(problem, rows, on_arrays.FILLER) for rows in each])}


def _checks(problem: Problem, indices: Array, inputs: Columns, outputs: Columns) -> Iterator[Check]:
    """The firm's losses may be added up in any order. None of their order statistics moves more than they do."""
    found, expected = np.sort(outputs["tails"]), _aggregate(problem, indices, outputs)["tails"]
    yield Check("number of the desks' highest losses that the device missed", (found != expected)[1:].sum(), 0, 0)
    rounding = _IN_TOTAL * float(np.finfo(problem.real).eps) * np.abs(outputs["loss"]).sum(axis=1).max()
    yield Check("worst error among the firm's highest losses", np.abs(found[0] - expected[0]).max(), 0, rounding)


def _as_estimates(values: Array, errors: Array | None) -> list[Estimate]:
    return list(map(Estimate, values.tolist(), itertools.repeat(None) if errors is None else errors.tolist()))


def _values_at_risk(worst: Array, size: int) -> list[Estimate]:
    """The standard error is the rank's own deviation, times the losses' spacing over two such deviations each way."""
    place, deviation = tails.rank_of_quantile(size, _ONE_IN) - 1, math.sqrt(size * (_ONE_IN - 1)) / _ONE_IN
    if size < _LEAST_FOR_ERRORS:
        return _as_estimates(worst[:, place], None)
    reach = round(2 * deviation)
    return _as_estimates(worst[:, place], deviation * (worst[:, place - reach] - worst[:, place + reach]) / (2 * reach))


def _shortfalls(worst: Array, size: int) -> list[Estimate]:
    """The 97.5% quantile plus 40 times the mean excess over it, so the last loss counts for its fraction of a place."""
    excesses = np.subtract(worst, worst[:, -1:], dtype=np.float64)
    means = excesses.sum(axis=1) / size
    errors = tails.ONE_IN * np.sqrt((np.einsum("ij,ij->i", excesses, excesses) / size - means**2) / size)
    return _as_estimates(worst[:, -1] + tails.ONE_IN * means, errors if size >= _LEAST_FOR_ERRORS else None)


def _estimates(problem: Problem, launches: Sequence[Columns]) -> Mapping[str, Estimate]:
    worst = tails.merged(problem, launches)
    by_name = {"var": _values_at_risk(worst, problem.size), "shortfall": _shortfalls(worst, problem.size)}
    of_desks = {f"{name}_{n}": each[n] for name, each in by_name.items() for n in range(1, len(worst))}
    return {name: each[0] for name, each in by_name.items()} | of_desks


def _why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    if problem.size >= _ONE_IN:
        return None
    return f"It takes at least {_ONE_IN} scenarios to see a loss that is exceeded once in {_ONE_IN}. Raise the size."


def _depth(params: Params) -> int:
    return _DEPTH_UNIT * ceil_div(int(params["factors"]), _DEPTH_UNIT)


def _panel(launch: Launch) -> int:
    """PANEL in kernels/lib/matrix_product.h."""
    assert launch.shape
    return launch.shape.own["sums"] * launch.shape.work_group_size // launch.shape.items_per_thread


def _by_desk(launch: Launch) -> Mapping[str, Scratch]:
    return {"by_desk": Scratch((1 + int(launch.problem.params["desks"])) * launch.tiles * launch.tile)}


def _text_scratch(launch: Launch) -> Mapping[str, Scratch]:
    depth, desks, panel = _depth(launch.problem.params), int(launch.problem.params["desks"]), _panel(launch)
    widths = dict.fromkeys(("draws", "returns"), launch.tiles * launch.tile)
    widths |= {"packed_loadings": panel * ceil_div(depth, panel)}
    widths |= dict.fromkeys(("linear", "quadratic"), panel * ceil_div(desks, panel))
    return {**{name: Scratch(depth * width) for name, width in widths.items()}, **_by_desk(launch)}


def _find_tails(launch: Launch) -> Step:
    problem = launch.problem
    counts = map(np.uint32, (launch.count, launch.row, tails.kept(problem, launch.count)))
    return Step("find_tails", [*counts, problem.real(on_arrays.FILLER), "by_desk", "tails"], _rows(problem))


def _text_steps(launch: Launch) -> Iterator[Step]:
    assert launch.shape
    problem, panel, row = launch.problem, _panel(launch), np.uint32(launch.row)
    factors, desks, depth = map(np.uint32, (*_counts(problem.params), _depth(problem.params)))
    units, factor_panels, desk_panels = int(depth) // _DEPTH_UNIT, *(ceil_div(int(n), panel) for n in (depth, desks))
    for columns, panels, factor, *buffers in (
        (factors, factor_panels, 1, "loadings", "packed_loadings"),
        (desks, desk_panels, -1, "delta", "linear"),
        (desks, desk_panels, -0.5, "gamma", "quadratic"),
    ):
        yield Step("pack", [factors, columns, depth, problem.real(factor), *buffers], panels * units)
    yield Step("draw", [np.uint64(launch.first), np.uint64(problem.seed), depth, "draws"], launch.tiles * units)
    yield Step("find_returns", [depth, "draws", "packed_loadings", "returns"], launch.tiles * factor_panels)
    buffers = ["returns", "linear", "quadratic", "loss", "by_desk"]
    yield Step("find_losses", [depth, desks, row, *buffers], launch.tiles * desk_panels)
    yield Step("add_desks", [desks, row, "by_desk"], ceil_div(launch.row, launch.shape.work_group_size))
    yield _find_tails(launch)


def _numba_steps(launch: Launch) -> Iterator[Step]:
    numbers: list[np.generic] = [np.uint64(launch.first), np.uint64(launch.problem.seed), np.uint32(launch.row)]
    yield Step("find_losses", [*numbers, "loadings", "delta", "gamma", "loss", "by_desk"])
    yield _find_tails(launch)


def _rows(problem: Problem) -> int:
    """Those of `tails`: the firm's, and then each desk's."""
    return 1 + int(problem.params["desks"])


def _products(params: Params) -> int:
    factors, desks = _counts(params)
    return factors * (factors + 2 * desks)


def _gpu_shape(precision: str, registers: int) -> Shape:
    """Sums of fp64 take two registers each, and half of a thread's registers can go to sums."""
    sums = min(64, registers // (2 if precision == "fp32" else 4))
    return Shape(work_group_size=256, items_per_thread=128, shared_items=1, own={"sums": sums})


VALUE_AT_RISK = Benchmark(
    name="value-at-risk",
    summary="Market risk, by delta-gamma Monte Carlo",
    items="scenarios",
    default_size=32_768,
    most_size=10**9,
    default_precision="fp32",
    parameters=(
        Count("factors", 1024, 1, 4096, "prices that move together"),
        Count("desks", 256, 1, 2048, "each with a delta and a gamma for every factor"),
    ),
    tables=(
        Table("loadings", "by draw and factor: the log-return for a draw of 1", _loadings),
        Table("delta", "by factor and desk", lambda problem: 1000 * _signed(problem, "delta", "desks")),
        Table("gamma", "by factor and desk", lambda problem: 20_000 * _signed(problem, "gamma", "desks")),
    ),
    outputs=(Column("loss", "each desk's; a gain is negative", shape=lambda problem: (_rows(problem) - 1,)),),
    aggregates=(
        Aggregate(
            "tails",
            "the firm's highest losses, and then each desk's",
            shape_by_count=lambda problem, count: (_rows(problem), tails.kept(problem, count)),
        ),
    ),
    reference=_reference,
    tolerances=lambda problem, inputs, expected: {"loss": expected["in_loss"]},
    aggregate=_aggregate,
    checks=_checks,
    reference_bytes=lambda problem: 2 * tails.host_bytes(problem, _rows(problem)),
    # With few factors, none can hide in a sum.
    probes=({"factors": 5, "desks": 3},),
    reference_s_per_item=lambda params: 90e-9 * int(params["factors"]) + 60e-12 * _products(params),
    tolerance_text=dict.fromkeys(
        ("fp32", "fp64"), "about 2√factors epsilons of each sum's terms, plus the draws' rounding"
    ),
    estimates=_estimates,
    why_misleading=_why_misleading,
    flops_per_item=lambda p: 2 * _products(p.params) + int(p.params["factors"]) * by_precision(p, 22, 70),
    # The draws, the returns and the desks' rows are each written and read.
    scratch_bytes_per_item=lambda p: 2 * p.real().itemsize * (2 * _depth(p.params) + _rows(p)),
    implementations=(
        KernelText(
            source=KERNELS / "value_at_risk.h",
            gpu_shape=_gpu_shape("fp32", 128),
            gpu_shape_for=_gpu_shape,
            cpu_shape=Shape(1, items_per_thread=2, vector_width=CPU_VECTOR_WIDTH, shared_items=1, own={"sums": 12}),
            gpu_tunable={"work_group_size": (128, 256), "items_per_thread": (64, 128), "vector_width": (1,)},
            cpu_tunable={"items_per_thread": (1, 2, 4), "work_group_size": (1,), "sums": (8, 12, 24)},
            steps=_text_steps,
            scratch=_text_scratch,
        ),
        NumbaKernels(
            source="finbench.kernels.numba.value_at_risk", steps=_numba_steps, scratch=_by_desk, calls_blas=True
        ),
        ArrayFunction(make=on_arrays.losses, temporary_bytes=on_arrays.temporary_bytes, own_draws=True),
    ),
)
