"""The launches of heston-greeks's kernels, and their scratch. They fit the memory that is on offer in two ways.

The scenarios are cut into batches. If even one scenario's paths take too much, the dates are cut into segments too.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from finbench.benchmarks import certificates, early_exercise
from finbench.benchmarks.heston_scenarios import (
    ScenarioBatch,
    date_count,
    first_date,
    plan_of,
    reference_s,
    step_count,
)
from finbench.counts import ceil_div
from finbench.spec import Array, Columns, Launch, Problem, Scratch, Step

# SUMS in kernels/lib/regression.h, for three variables.
_SUMS = 24
# Segments have every path simulated twice, so the least batch may always take this much with all its dates.
_WHOLE_BYTES = 2 * 2**30


class _Segment(NamedTuple):
    """Steps that are simulated in one go, and the rows of the checkpoints to start from and to leave, or 0."""

    first_step: int
    steps: int
    resume_row: int = 0
    save_row: int = 0


class _Storage(NamedTuple):
    """How the tracks are stored."""

    # In a plane.
    rows: int
    # The variances', and the spots'.
    planes: tuple[int, int]
    # A batch first simulates these, for their checkpoints alone.
    forward: list[_Segment]
    # It then simulates each of these, and runs the induction back through it.
    backward: list[_Segment]


def _segments(steps: int) -> tuple[int, list[_Segment], list[_Segment]]:
    """The rows and the segments that take the least memory. Draws come in fours, so a segment starts with one.

    Stepping back from a date reads the one before, so each segment also holds the first date of the next.
    """
    length = 4 * ceil_div(math.isqrt(steps), 4)
    starts = range(0, max(steps - 1, 1), length)
    checkpoints = [0, *range(length + 1, length + len(starts))]
    forward = [_Segment(start, length, *checkpoints[n : n + 2]) for n, start in enumerate(starts[:-1])]
    backward = [_Segment(n, min(length + 1, steps - n), row) for n, row in zip(starts, checkpoints, strict=True)]
    return length + len(starts), forward, backward[::-1]


def _block_paths(launch: Launch) -> int:
    """The paths in a block of the evidence, which is some of a team's tiles."""
    tile = launch.tile // _teams(launch)
    return tile * ceil_div(certificates.BLOCK_PATHS, tile)


def _evidence_shape(problem: Problem, block_paths: int) -> tuple[int, ...]:
    scenarios, regressions = len(plan_of(problem).scenarios), date_count(problem.params) - 1
    return scenarios, regressions, _SUMS, ceil_div(problem.size, block_paths)


def _needs_evidence(problem: Problem) -> bool:
    return certificates.needs_evidence(reference_s(problem.params, problem.size))


def evidence_length(problem: Problem, block_paths: int) -> int:
    return math.prod(_evidence_shape(problem, block_paths)) if _needs_evidence(problem) else 0


def _storage(launch: Launch) -> _Storage:
    problem, plan = launch.problem, plan_of(launch.problem)
    steps, itemsize = step_count(problem.params), problem.real().itemsize
    row_bytes = launch.tiles * launch.tile * itemsize
    room_bytes = launch.room_bytes - itemsize * evidence_length(problem, _block_paths(launch))
    least = plan.planes(0, 0)
    least_bytes, widest_bytes = (planes * steps * row_bytes for planes in (2 * plan.assets + sum(least), max(least)))
    # With over half of the room taken by the base case, batches would be too small to fill a GPU.
    is_whole = least_bytes <= max(room_bytes / 2, _WHOLE_BYTES) and widest_bytes <= launch.buffer_bytes
    rows, forward, backward = (steps, [], [_Segment(0, steps)]) if is_whole or steps < 16 else _segments(steps)
    plane_bytes = rows * row_bytes
    planes = plan.planes(room_bytes // plane_bytes - 2 * plan.assets, launch.buffer_bytes // plane_bytes)
    return _Storage(rows, planes, forward, backward)


def _teams(launch: Launch) -> int:
    """The number of teams in a work-group. See TEAM in kernels/lib/regression.h."""
    return ceil_div(launch.shape.work_group_size, 32) if launch.shape else 1


def _tiles(launch: Launch) -> int:
    """The tiles of the teams, which are each a part of a work-group's."""
    return launch.tiles * _teams(launch)


def _block_sums(launch: Launch) -> Mapping[str, Scratch]:
    if not _needs_evidence(launch.problem):
        return {}
    # A work-group's padding may fill a whole block, which is then left out.
    paths = _block_paths(launch)
    *leading, blocks = _evidence_shape(launch.problem, paths)
    shape = (*leading, ceil_div(launch.tiles * launch.tile, paths))

    def evidence(sums: Array) -> Columns:
        return certificates.evidence(sums[: math.prod(shape)].reshape(shape)[..., :blocks], paths)

    return {"block_sums": Scratch(math.prod(shape), evidence=evidence)}


def scratch(launch: Launch) -> Mapping[str, Scratch]:
    plan, storage, row = plan_of(launch.problem), _storage(launch), launch.tiles * launch.tile
    planes = dict(zip(("variances", "spots"), storage.planes, strict=True))
    planes = dict.fromkeys(("variance_draws", "spot_draws"), plan.assets) | planes
    return {
        **{name: Scratch(count * storage.rows * row) for name, count in planes.items()},
        "payoffs": Scratch(len(plan.scenarios) * row),
        "tile_sums": Scratch(len(plan.scenarios) * _tiles(launch) * _SUMS),
        **_block_sums(launch),
    }


def _uint32s(*numbers: int) -> list[np.generic]:
    return list(map(np.uint32, numbers))


def _simulation(launch: Launch, storage: _Storage, batch: ScenarioBatch, segment: _Segment) -> Iterator[Step]:
    """Simulate what a batch needs and isn't yet stored. With one segment, the draws and the base case's tracks stay."""
    problem, groups = launch.problem, early_exercise.groups_per_plane(launch)
    is_first = batch.scenarios.start == 0
    if is_first or storage.forward:
        numbers = _uint32s(segment.first_step, segment.steps, storage.rows, launch.row)
        arguments = [np.uint64(problem.seed), *numbers, "variance_draws", "spot_draws"]
        yield Step("draw", arguments, 2 * plan_of(problem).assets * groups)  # type: ignore[arg-type]
    base = range(batch.kept if storage.forward and not is_first else 0)
    layout = (*segment[1:], storage.rows, launch.row, batch.kept)
    for tracks in filter(None, (base, batch.variance_tracks)):
        buffers = ["variance_tracks", "variance_assets", "variance_draws", "variances"]
        numbers = _uint32s(tracks.start, len(tracks), *layout, batch.shifts[0])
        yield Step("step_variances", [*numbers, *buffers], len(tracks) * groups)
    for tracks in filter(None, (base, batch.spot_tracks)):
        buffers = ["spot_tracks", "spot_sources", "spot_draws", "variances", "spots"]
        numbers = _uint32s(tracks.start, len(tracks), *layout, *batch.shifts)
        yield Step("step_spots", [*numbers, *buffers], len(tracks) * groups)


def _induction(launch: Launch, storage: _Storage, batch: ScenarioBatch, segment: _Segment) -> Iterator[Step]:
    """Run the backward induction through a segment, in each of a batch's scenarios."""
    params, real, scenarios = launch.problem.params, launch.problem.real, len(batch.scenarios)
    first, last, teams, tiles = first_date(params), step_count(params), _teams(launch), _tiles(launch)
    held = range(max(first, segment.first_step + 1), segment.first_step + segment.steps + 1)
    induction = _uint32s(last, first, batch.scenarios.start, scenarios)
    layout = _uint32s(launch.count, segment.first_step, storage.rows, launch.row, batch.kept, *batch.shifts)
    tables = ["scenarios", "scenario_tracks", "variances", "spots"]
    paths: list[str | np.generic] = [*layout, real(early_exercise.side_of(params)), *tables]
    yield Step("find_centres", [*induction, *paths, *_uint32s(held.start, len(held)), "fits"], scenarios * len(held))
    per_block = _block_paths(launch) * teams // launch.tile if _needs_evidence(launch.problem) else 0
    # The first date that is held is left to the segment before, unless there is no exercise before it.
    for date in reversed(held[held.start > first :]):
        today = [*_uint32s(date, tiles), real(params["strike"])]
        if date < last:
            yield Step("solve", [*induction, *today, "scenarios", "tile_sums", "fits"], scenarios)
        if date < last and per_block:
            numbers = _uint32s(batch.scenarios.start, scenarios, date - first, last - first, tiles, per_block)
            yield Step("keep_sums", [*numbers, "tile_sums", "block_sums"], scenarios)
        buffers = ["windows", "fits", "payoffs", "tile_sums"]
        yield Step("step_back", [*induction, *paths, *today, *buffers], ceil_div(scenarios, teams) * tiles)


def steps(launch: Launch) -> Iterator[Step]:
    problem, plan, storage = launch.problem, plan_of(launch.problem), _storage(launch)
    # A European option needs only the last date.
    backward = storage.backward[: 1 if date_count(problem.params) == 1 else None]
    for batch in plan.batches(storage.planes):
        for segment in storage.forward:
            yield from _simulation(launch, storage, batch, segment)
        for segment in backward:
            yield from _simulation(launch, storage, batch, segment)
            yield from _induction(launch, storage, batch, segment)
    counts = _uint32s(launch.count, launch.row, len(plan.scenarios), len(plan.estimates))
    strike = problem.real(problem.params["strike"])
    buffers = ["difference_scenarios", "difference_weights", "payoffs", "payoff", "effect", "effect_moments"]
    yield Step("take_differences", [*counts, strike, *buffers], launch.tiles * len(plan.estimates))
