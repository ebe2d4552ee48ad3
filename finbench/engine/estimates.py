"""A problem's estimates: finishing the device's reductions in float64, and checking them."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from finbench.engine.blocks import map_blocks
from finbench.engine.communicator import Communicator
from finbench.spec import Array, Check, Columns, Estimate, Mean, Problem

# No value passes through more roundings than this on its way through a tile's sums.
ROUNDINGS = 64
STANDARD_ERRORS = 6


@dataclass(frozen=True)
class Moments:
    """The count, mean and spread of some items. Each array has an element for each of an item's values."""

    count: Array
    mean: Array
    # The sum of squared distances from the mean.
    squares: Array

    @property
    def deviation(self) -> Array:
        return np.asarray(np.sqrt(self.squares / np.maximum(self.count - 1, 1)) * (self.count > 1))


@dataclass(frozen=True)
class Reductions:
    """What one launch adds to the estimates: the moments of each column that has a mean, and the aggregates."""

    moments: Mapping[str, Moments]
    aggregates: Columns


def _pool(counts: Array, means: Array, squares: Array) -> Moments:
    """The moments of several groups of items together. The groups lie along the last axis."""
    count = counts.sum(-1)
    mean = means[:, 0] + (counts * (means - means[:, :1])).sum(-1) / count
    return Moments(count, mean, (squares + counts * (means - mean[:, None]) ** 2).sum(-1))


def merge(parts: Sequence[Moments]) -> Moments:
    with np.errstate(all="ignore"):
        return parts[0] if len(parts) == 1 else _pool(*np.stack([(p.count, p.mean, p.squares) for p in parts], -1))


def from_tiles(tiles: Array) -> Moments:
    """The moments of what the device stored: by tile, then by value, the four numbers of kernels/lib/moments.h."""

    def of_block(block: slice) -> Moments:
        with np.errstate(all="ignore"):
            counts, centres, sums, roots = np.ascontiguousarray(tiles[block].T, dtype=np.float64)
            return _pool(counts, centres + sums / counts, np.maximum(roots**2 - sums**2 / counts, 0))

    return merge(list(map_blocks(of_block, len(tiles))))


def from_values(values: Array) -> Moments:
    def of_block(block: slice) -> Moments:
        exact = np.ascontiguousarray(values[block].reshape(block.stop - block.start, -1).T, dtype=np.float64)
        mean = exact.mean(-1)
        return Moments(np.full_like(mean, exact.shape[1]), mean, np.square(exact - mean[:, None]).sum(-1))

    return merge(list(map_blocks(of_block, len(values))))


def reduction_checks(problem: Problem, mean: Mean, device: Moments, values: Array) -> Iterator[Check]:
    """The device's figures against those of its own outputs. Of a column's values, the worst stands for all."""
    host, limits = from_values(values), np.finfo(problem.real)
    # The second term is a distance so small that its square underflows.
    tolerance = ROUNDINGS * float(limits.eps) * (host.deviation + abs(host.mean))
    tolerance += math.sqrt(limits.tiny) * mean.scale(problem)
    root, names = np.sqrt(host.count), mean.names(problem)
    for title, *figures in (
        ("count in the device's reduction", device.count, host.count, 0 * root),
        ("device's mean of its own outputs", device.mean, host.mean, tolerance),
        ("device's standard error", device.deviation / root, host.deviation / root, tolerance / root),
    ):
        titles = [f"{title}, for {name}," if len(names) > 1 else title for name in names]
        checks = (Check(*each) for each in zip(titles, *(figure.tolist() for figure in figures), strict=True))
        yield max(checks, key=lambda check: check.error_ratio)


def combined(problem: Problem, parts: tuple[Reductions, ...]) -> tuple[Reductions, ...]:
    """Several launches' reductions as one, if the benchmark says how to combine its aggregates."""
    if len(parts) < 2 or not (combine := problem.benchmark.combine):
        return parts
    moments = {name: merge([part.moments[name] for part in parts]) for name in parts[0].moments}
    return (Reductions(moments, combine(problem, [part.aggregates for part in parts])),)


def estimates_from(problem: Problem, parts: Sequence[Reductions]) -> dict[str, Estimate]:
    """The estimates from the reductions of all the problem's launches, on every rank."""
    estimates = {}
    for mean in problem.means:
        moments = merge([part.moments[mean.column] for part in parts])
        errors = (moments.deviation / np.sqrt(moments.count)).tolist()
        for name, value, error in zip(mean.names(problem), moments.mean.tolist(), errors, strict=True):
            estimates[name] = Estimate(value, error if moments.count[0] > 1 else None)
    return estimates | dict(problem.benchmark.estimates(problem, [part.aggregates for part in parts]))


def estimates_across(ranks: Communicator, problem: Problem, parts: Sequence[Reductions]) -> dict[str, Estimate]:
    """The estimates from this rank's reductions and the others'. Ranks share either the items or the estimates."""
    if problem.share[1] == 1:
        return estimates_from(problem, [part for own in ranks.exchange(parts) for part in own])
    found = {name: each for own in ranks.exchange(estimates_from(problem, parts)) for name, each in own.items()}
    whole = dataclasses.replace(problem, share=(0, 1))
    return {name: found[name] for mean in problem.means for name in mean.names(whole)} | found


def why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    """Why the estimates shouldn't be given, if there is a reason."""
    if lost := [name for name, estimate in estimates.items() if math.isnan(estimate.value)]:
        return f"{lost[0]} could not be worked out."
    return problem.benchmark.why_misleading(problem, estimates)


def closed_form_checks(problem: Problem, estimates: Mapping[str, Estimate]) -> Iterator[Check | str]:
    """For each mean: its comparison with the exact value, or why there is none."""
    for mean in problem.means:
        exact, estimate = mean.closed_form(problem), estimates[mean.names(problem)[0]]
        if isinstance(exact, str):
            yield exact
        else:
            tolerance = STANDARD_ERRORS * (estimate.standard_error or 0) + exact.tolerance
            yield Check("estimate of the closed form", estimate.value, exact.value, tolerance)
