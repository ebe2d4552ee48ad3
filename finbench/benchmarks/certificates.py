"""Certifying the fits and payoffs of the benchmarks that exercise early, by reference/certificate.py.

A small problem has whole scenarios checked. A large one has a fixed number of blocks of paths checked, and the device's
own sums over every block vouch for the rest. So the cost doesn't grow with the paths or the scenarios. The blocks are
the last, those whose mean payoffs stand out, and others that a hash of the answers draws.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from finbench.benchmarks.early_exercise import DEPENDENT
from finbench.counts import ceil_div
from finbench.hardware.host import usable_cores
from finbench.spec import Array, Certificate, Check, Columns, Problem
from finbench.threads import map_on_threads

if TYPE_CHECKING:
    from finbench.reference.certificate import Rounding, Tally, Walk

# In shorter blocks Python's overhead dominates, and in longer ones the temporary arrays don't fit the cache.
BLOCK_PATHS = 4096
# In seconds of one core. A scenario that takes longer than the first is checked by blocks. `auto` checks the base case
# and as many other scenarios as take the second, or as many blocks as take the first.
_LONGEST_SCENARIO_S, _CERTIFYING_S = 10.0, 20.0
# A base case among other scenarios gives the price, so even then it is walked whole if it takes no longer than this.
_LONGEST_BASE_CASE_S = 60.0
_FEWEST_DRAWN = 8
# Threads would only wait for the interpreter's lock, so the reference gets a process for each so much of its work.
_PROCESS_S = 0.6
# What the reference holds for each path and date of a block, and the most for all the blocks that it walks at once.
_STATE_BYTES, _MOST_BYTES = 64, 4 * 2**30


class Model(NamedTuple):
    """One scenario, as the reference sees it."""

    # Gives some paths' states, and bounds on their errors. It is sent to other processes.
    simulate: Callable[[slice], tuple[Array, Array]]
    # The strike, discounted from each date that allows exercise, and the range of x in which early exercise can pay.
    strikes: Array
    window: Array


class _Block(NamedTuple):
    scenario: int
    paths: slice


def exercised(model: Model, size: int) -> tuple[Array, Array]:
    """The reference's own payoffs and fits."""
    from finbench.reference.regression import exercise

    blocks = [model.simulate(slice(n, min(n + BLOCK_PATHS, size)))[0] for n in range(0, size, BLOCK_PATHS)]
    return exercise(np.concatenate(blocks, axis=-1), model.strikes, model.window, DEPENDENT["fp64"])


def needs_evidence(scenario_s: float) -> bool:
    """Whether a problem whose scenarios each take the reference this long is checked by blocks."""
    return scenario_s > _LONGEST_SCENARIO_S


def evidence(block_sums: Array, block_paths: int) -> Columns:
    """The device's sums by scenario, regression, sum and block, under the names that `Certifier` looks for."""
    return {"block_sums": block_sums, "block_paths": np.array(block_paths)}


def _block_bytes(size: int, dates: int) -> int:
    return _STATE_BYTES * dates * min(size, BLOCK_PATHS)


def _threads(size: int, dates: int, offered: int) -> int:
    return max(1, min(offered, _MOST_BYTES // _block_bytes(size, dates)))


def walking_bytes(size: int, dates: int) -> int:
    """The host memory that the reference's paths take."""
    return _threads(size, dates, usable_cores()) * _block_bytes(size, dates)


def _rounding(problem: Problem, paths: int) -> Rounding:
    """A thread adds up to 64 paths in a row, and then one in every 512 or more of the tiles' sums."""
    from finbench.reference.certificate import Rounding

    return Rounding((64 + paths / 512) * float(np.finfo(problem.real).eps), DEPENDENT[problem.precision])


def _rounding_of(problem: Problem, block_sums: Array) -> Rounding:
    """For each regression on all the paths, given its sums by block.

    Terms that differ by more than the total's last place round independently, so their errors add up as a square root.
    """
    worst, in_a_row, epsilon = _rounding(problem, problem.size), problem.size / 512, float(np.finfo(problem.real).eps)
    # The first sum is a count, and the last block may be short.
    terms = block_sums[:, 1:, : max(block_sums.shape[-1] - 1, 1)]
    are_varied = (terms.std(axis=-1) > 2 * in_a_row * epsilon * np.abs(terms).mean(axis=-1)).all(axis=1, keepdims=True)
    likely = (64 + min(in_a_row, 2 * math.sqrt(in_a_row))) * epsilon
    return dataclasses.replace(worst, in_sums=np.where(are_varied, likely, worst.in_sums))


def _walk(model: Model, paths: slice, fits: Array, epsilon: float) -> Walk:
    from finbench.reference.certificate import walk_back

    states, errors = model.simulate(paths)
    with np.errstate(all="ignore"):
        return walk_back(states, errors, model.strikes, model.window, fits.astype(np.float64), epsilon)


def _unpredictable(*arrays: Array) -> np.random.Generator:
    """Seeded by the device's answers, so that a run can be repeated, but a kernel can't know what will be checked."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return np.random.default_rng(list(digest.digest()))


@dataclass
class Certifier:
    """The check of one launch. `fits` is by scenario and date, and `payoffs` by path and scenario."""

    problem: Problem
    model_of: Callable[[int], Model]
    # About how many seconds of one core the reference takes for so many paths of a scenario.
    cost_s: Callable[[int], float]
    fits: Array
    payoffs: Array
    threads: int

    def __post_init__(self) -> None:
        # A payoff that isn't walked need only be a number.
        self._expected = np.nan_to_num(self.payoffs.astype(np.float64), posinf=0, neginf=0)
        self._tolerances = np.zeros_like(self._expected)
        # By scenario: the paths that were walked, and those that took the other side of a tie.
        self._walked, self._flipped = np.zeros((2, len(self.fits)), int)

    def _where(self, scenario: int) -> str:
        return f" in scenario {scenario}" if len(self.fits) > 1 else ""

    def _coefficients(self, scenario: int) -> Array:
        """Those of each regression. The last date has none, and a fit starts with a centre for each variable."""
        return self.fits[scenario, :-1, (self.fits.shape[-1] - 3) // 2 :].astype(np.float64)

    def _tallies(self, blocks: Sequence[_Block]) -> Iterator[Tally]:
        """Walk each block, and note what its payoffs should be."""
        from finbench.isolation.pool import Calculators

        problem, limits = self.problem, np.finfo(self.problem.real)
        wanted = int(sum(self.cost_s(paths.stop - paths.start) for _, paths in blocks) / _PROCESS_S)
        threads = _threads(problem.size, self.fits.shape[1], min(self.threads, len(blocks), wanted))
        calculators = Calculators(threads if threads > 1 else 0)
        models = {scenario: self.model_of(scenario) for scenario in {block.scenario for block in blocks}}

        def walk(block: _Block) -> Walk:
            model, fits = models[block.scenario], self.fits[block.scenario]
            return calculators.call(_walk, model, block.paths, fits, float(limits.eps))

        with contextlib.closing(map_on_threads(walk, blocks, threads)) as walks:
            for (scenario, paths), found in zip(blocks, walks, strict=True):
                slack = found.slack + 32 * float(limits.eps) * found.high + float(limits.tiny)
                self._expected[paths, scenario] = np.clip(self._expected[paths, scenario], found.low, found.high)
                self._tolerances[paths, scenario] = slack
                self._walked[scenario] += len(slack)
                self._flipped[scenario] += (abs(self.payoffs[paths, scenario] - found.payoffs) > 2 * slack).sum()
                yield found.tally

    def _worst_date(self, what: str, ratios: Array) -> Check:
        date = int(ratios.argmax()) if len(ratios) else 0
        return Check(f"{what} on date {date + 1}, over rounding's,", ratios.max(initial=0), 0, 1)

    def _misfit(self, scenario: int, ratios: Array) -> Check:
        return self._worst_date(f"distance from least squares of the fit{self._where(scenario)}", ratios)

    def _by_scenarios(self, in_full: bool) -> tuple[list[list[Check]], str]:
        from finbench.reference.certificate import misfits

        size, count = self.problem.size, len(self.fits)
        most = count if in_full else max(1, int(_CERTIFYING_S / self.cost_s(size)))
        scenarios = [0, *sorted((1 + _unpredictable(self.payoffs).permutation(count - 1)[:most]).tolist())]
        length = ceil_div(size, ceil_div(size, BLOCK_PATHS))
        blocks = [_Block(k, slice(n, min(n + length, size))) for k in scenarios for n in range(0, size, length)]
        totals: dict[int, Tally] = {}
        for (k, _), tally in zip(blocks, self._tallies(blocks), strict=True):
            totals[k] = totals[k].plus(tally) if k in totals else tally
        rounding = _rounding(self.problem, size)
        checks = [self._misfit(k, misfits(total, self._coefficients(k), rounding)) for k, total in totals.items()]
        return [checks], f"{len(scenarios)} of {count} scenarios" if len(scenarios) < count else ""

    def _blocks_to_walk(self, sums: Array, length: int) -> list[tuple[int, int]]:
        """As scenario and block: those most likely to be wrong, and others that no kernel can predict."""
        size, count, each = self.problem.size, len(self.fits), sums.shape[-1]
        starts = np.arange(0, size, length)
        means = np.add.reduceat(self._expected, starts) / np.diff(starts, append=size)[:, np.newaxis]
        # The last block has the padding. A fault in a few blocks, or in one scenario, tends to give extreme means.
        block, scenario = np.unravel_index(np.abs(means - means[:, :1]).argmax(), means.shape)
        chosen = {
            (0, each - 1),
            (0, int(means[:, 0].argmin())),
            (0, int(means[:, 0].argmax())),
            (int(scenario), int(block)),
        }
        drawn = max(_FEWEST_DRAWN, math.ceil(_LONGEST_SCENARIO_S / self.cost_s(length)))
        of_others = min(drawn // 2, (count - 1) * each)
        of_base = each if count > 1 and self.cost_s(size) <= _LONGEST_BASE_CASE_S else min(drawn - of_others, each)
        generator = _unpredictable(self.payoffs, sums)
        numbers = [
            *generator.permutation(each)[:of_base],
            *(each + generator.permutation((count - 1) * each)[:of_others]),
        ]
        return sorted(chosen | {divmod(int(number), each) for number in numbers})

    def _by_blocks(self, sums: Array, length: int) -> tuple[list[list[Check]], str]:
        from finbench.reference.certificate import errors_in_sums, misfits_to_sums

        size, count, each = self.problem.size, len(self.fits), sums.shape[-1]
        places = self._blocks_to_walk(sums, length)
        blocks = [_Block(k, slice(n * length, min((n + 1) * length, size))) for k, n in places]
        strikes = [self.model_of(k).strikes[:-1] for k in range(count)]
        in_block = _rounding(self.problem, length)
        of_sums = [
            self._worst_date(
                f"error in the sums for least squares from path {n * length:,}{self._where(k)}",
                errors_in_sums(sums[k, ..., n], tally, strikes[k], self._coefficients(k), in_block),
            )
            for (k, n), tally in zip(places, self._tallies(blocks), strict=True)
        ]
        of_fits = [
            self._misfit(
                k, misfits_to_sums(sums[k], strikes[k], self._coefficients(k), _rounding_of(self.problem, sums[k]))
            )
            for k in range(count)
        ]
        return [of_fits, of_sums], f"{len(places):,} of {count * each:,} blocks of {length:,} paths"

    def certificate(self, outputs: Columns, in_full: bool) -> Certificate:
        """It has `payoff` by path and scenario. Code that leaves no evidence among `outputs` has scenarios checked."""
        sums = None if in_full else outputs.get("block_sums")
        with np.errstate(all="ignore"):
            if sums is None or np.isnan(sums.flat[:1]).any():
                kinds, note = self._by_scenarios(in_full)
            else:
                kinds, note = self._by_blocks(sums, int(outputs["block_paths"]))
        ties = [
            Check(f"number of paths{self._where(k)} that took the other side of a tie", flipped, 0, 5 + walked / 100)
            for k, (walked, flipped) in enumerate(zip(self._walked.tolist(), self._flipped.tolist(), strict=True))
        ]
        worst = [max(checks, key=lambda check: check.error_ratio) for checks in (*kinds, ties)]
        share = float(self._walked.sum() / self.payoffs.size)
        return Certificate({"payoff": self._expected}, {"payoff": self._tolerances}, worst, note, share)
