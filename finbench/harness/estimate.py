"""A mean and its standard error: finishing the device's reduction in float64, and checking the result."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from finbench.benchmarks.base import Array, Estimator, Problem
from finbench.harness.blocks import map_blocks
from finbench.harness.team import ALONE, Team

# See store_moments in kernels/lib/moments.h.
MOMENTS_PER_TILE = 4
# No value passes through more roundings than this on its way through a tile's sums.
ROUNDINGS = 64
STANDARD_ERRORS = 6


@dataclass(frozen=True)
class Moments:
    count: float
    mean: float
    # The sum of squared distances from the mean.
    squares: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else 0.0

    @property
    def standard_error(self) -> float | None:
        return self.deviation / math.sqrt(self.count) if self.count > 1 else None


def _pool(counts: Array, means: Array, squares: Array) -> Moments:
    count = counts.sum()
    mean = means[0] + (counts * (means - means[0])).sum() / count
    return Moments(float(count), float(mean), float((squares + counts * (means - mean) ** 2).sum()))


def merge(parts: Sequence[Moments]) -> Moments:
    with np.errstate(all="ignore"):
        return _pool(*np.array([(part.count, part.mean, part.squares) for part in parts]).T)


def from_tiles(tiles: Array) -> Moments:
    """A chunk's moments, from the four numbers that the device stored for each tile."""

    def of_block(block: slice) -> Moments:
        with np.errstate(all="ignore"):
            counts, centres, sums, roots = np.ascontiguousarray(tiles[block].T, dtype=np.float64)
            return _pool(counts, centres + sums / counts, np.maximum(roots**2 - sums**2 / counts, 0))

    first, *others = map_blocks(of_block, len(tiles))
    return merge([first, *others]) if others else first


def from_values(values: Array) -> Moments:
    def of_block(block: slice) -> Moments:
        exact = values[block].astype(np.float64)
        return Moments(len(exact), float(exact.mean()), float(np.square(exact - exact.mean()).sum()))

    return merge(list(map_blocks(of_block, len(values))))


@dataclass(frozen=True)
class Check:
    """A comparison of one figure for the whole case."""

    name: str
    value: float
    expected: float
    tolerance: float

    @property
    def error_ratio(self) -> float:
        error = abs(self.value - self.expected)
        return 0.0 if error == 0 else error / self.tolerance if self.tolerance > 0 and error > 0 else math.inf

    def __str__(self) -> str:
        return f"The {self.name} is {self.value:.10g}, expected {self.expected:.10g} within {self.tolerance:.2g}."


def _check_reduction(problem: Problem, estimator: Estimator, device: Moments, host: Moments) -> list[Check]:
    """The device's figures against those of its own outputs."""
    limits = np.finfo(problem.real)
    # The second term is a distance so small that its square underflows.
    tolerance = ROUNDINGS * float(limits.eps) * (host.deviation + abs(host.mean))
    tolerance += math.sqrt(limits.tiny) * estimator.scale(problem)
    root = math.sqrt(host.count)
    return [
        Check("count in the device's reduction", device.count, host.count, 0),
        Check("device's mean of its own outputs", device.mean, host.mean, tolerance),
        Check("device's standard error", device.deviation / root, host.deviation / root, tolerance / root),
    ]


@dataclass(frozen=True)
class Estimate:
    moments: Moments
    checks: Sequence[Check]
    # Why the estimate wasn't compared with the closed form, if it wasn't.
    closed_form_left_out: str | None

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks if check.error_ratio > 1), None)

    @property
    def record(self) -> dict[str, Any]:
        return {"made": [asdict(check) for check in self.checks], "closed_form_left_out": self.closed_form_left_out}


class Tally:
    """The moments of each chunk so far, as the device reduced them and as the host does."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._device: list[Moments] = []
        self._host: list[Moments] = []

    def add(self, tiles: Array, values: Array) -> None:
        self._device.append(from_tiles(tiles))
        self._host.append(from_values(values))

    def finish(self, estimator: Estimator, team: Team = ALONE) -> Estimate:
        """The estimate is the whole team's. Each member's reduction is checked by itself, so a fault has an owner."""
        device = merge(self._device)
        checks = _check_reduction(self._problem, estimator, device, merge(self._host))
        if (own := Estimate(device, checks, "the reduction is wrong")).first_failure:
            return own
        device = merge(team.exchange(device))
        exact = estimator.closed_form(self._problem)
        if isinstance(exact, str):
            return Estimate(device, checks, exact)
        tolerance = STANDARD_ERRORS * (device.standard_error or 0) + exact.tolerance
        closed_form = Check("estimate of the closed form", device.mean, exact.value, tolerance)
        return Estimate(device, [*checks, closed_form], None)
