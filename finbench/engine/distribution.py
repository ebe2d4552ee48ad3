"""Checking a simulation that draws its own random numbers: its items must be distributed as the reference's are.

The mean and the variance may differ by 6 standard errors, and the Kolmogorov-Smirnov distance by what chance gives once
in 10⁹. Repeated sequences of values show threads, chunks or seeds that share their draws. tools/own_draws_study.py
counts false failures.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from finbench.engine.blocks import map_blocks, with_heartbeat
from finbench.engine.estimates import ROUNDINGS, STANDARD_ERRORS, Moments
from finbench.engine.references import References
from finbench.spec import Array, Check, Column, Problem

# Each check fails an honest implementation with about this chance, or less.
_CHANCE = 1e-9
# Of each side. More would take long to sort, and add little to the checks on the mean.
_MOST_ITEMS = 2**21
_MOST_REPEATED_SHARE = 0.01
_FINGERPRINT_LENGTH = 256
# If items are equal more often than this, as a digital option's payoffs are, two launches' moments may be too.
_MOST_ALIKE_IN_MOMENTS = 0.1
# A standard error that comes without its items can't be held closely: it may be from an engine's other method.
_LOOSE_SPREAD = 0.1


class Population(NamedTuple):
    """The reference's values of an output, and how far rounding may move each: by an item's value, then by item."""

    values: Array
    slack: Array


def _by_value(values: Array) -> Array:
    return np.ascontiguousarray(values.reshape(len(values), -1).T, dtype=np.float64)


def populations(problem: Problem, references: References) -> dict[str, Population]:
    """The reference's values of each output. One sample serves the whole problem, whose chunks are all alike."""
    benchmark, sample, epsilon = problem.benchmark, references.sample, float(np.finfo(problem.real).eps)
    scales = {mean.column: mean.scale(problem) for mean in problem.means}

    def of_block(numbers: slice) -> dict[str, Population]:
        expected = references.outputs(numbers, sample.indices(numbers.start, numbers.stop), {})
        tolerances, found = benchmark.tolerances(problem, {}, expected), {}
        for name in (column.name for column in problem.outputs):
            values, allowed = _by_value(expected[name]), np.asarray(tolerances.get(name, 0.0))
            least = ROUNDINGS * epsilon * (np.abs(values) + scales.get(name, 0))
            found[name] = Population(values, np.maximum(least, _by_value(allowed) if allowed.ndim else allowed))
        return found

    if benchmark.splittable:
        blocks = list(map_blocks(of_block, min(sample.count, _MOST_ITEMS), references.block, 0, references.processes))
    else:
        blocks = [with_heartbeat(lambda: of_block(slice(0, sample.count)))]
    return {
        name: Population(*(np.hstack(parts) for parts in zip(*(block[name] for block in blocks), strict=True)))
        for name in blocks[0]
    }


def _standard_error(own_variance: float, own_count: int, reference: Array, difference: float) -> float:
    """The standard error of a difference of two means, pooled or not, whichever is larger.

    Pooling allows for a rare value that the smaller sample lacks; and not pooling, for one that it has.
    """
    n, m, variance = own_count, len(reference), float(reference.var())
    pooled = (n * own_variance + m * variance + n * m / (n + m) * difference**2) / (n + m)
    return math.sqrt(max(own_variance / n + variance / m, pooled * (1 / n + 1 / m)))


def _means(name: str, own: Array, reference: Array, slack: Array) -> Check:
    value, expected = float(own.mean()), float(reference.mean())
    error = _standard_error(float(own.var()), len(own), reference, value - expected)
    return Check(name, value, expected, STANDARD_ERRORS * error + float(slack.mean()))


def _distributions(name: str, own: Array, reference: Array, slack: Array) -> Check:
    """Kolmogorov and Smirnov's distance, with the benefit of any rounding. Its bound holds for every distribution."""
    own, n, m = np.sort(own), len(own), len(reference)
    too_low = np.arange(1, n + 1) / n - np.searchsorted(np.sort(reference - slack), own, "right") / m
    too_high = np.searchsorted(np.sort(reference + slack), own, "left") / m - np.arange(n) / n
    allowed = math.sqrt(math.log(2 / _CHANCE) / 2 * (1 / n + 1 / m))
    return Check(name, max(too_low.max(), too_high.max(), 0), 0, allowed)


def _chance_alike(reference: Array, slack: Array) -> float:
    """A bound on the chance that two independent items are equal, up to rounding."""
    _, counts = np.unique(np.floor(reference / max(float(slack.max()), 1e-300)), return_counts=True)
    return min(float(np.square(counts / len(reference)).sum()) + 3 / math.sqrt(len(reference)), 1)


def _hashed(keys: Array) -> Array:
    """Mix the bits of each key. Any odd multiplier with well-mixed bits would do."""
    return np.asarray((keys ^ keys >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15))


def _run_keys(own: Array, alike: float, among: int) -> Array:
    """A hash of each run of items. Runs are so long that no two of `among` should be alike by chance.

    There are none if `own` is too short for such runs.
    """
    keys, run = own.view(np.uint64), 1
    while alike**run * among > _CHANCE * _MOST_REPEATED_SHARE:
        if 8 * run > len(own):
            return keys[:0]
        keys, run = _hashed(keys[:-run]) + keys[run:], 2 * run
    return keys


def _repeats(name: str, keys: Array) -> Check:
    """Check the share of keys that are repeats, which is high when threads or chunks share a seed."""
    return Check(name, 1 - len(np.unique(keys)) / len(keys) if len(keys) else 0, 0, _MOST_REPEATED_SHARE)


def fingerprint(problem: Problem, found: Array | Moments, population: Population) -> Array:
    """A few hashes of a launch's outputs, or of its moments, that another launch has only if it drew the same numbers.

    Zeros are left out, since a rare payoff has little else. The lowest hashes are kept, wherever their runs lie.
    """
    reference, slack = population.values[0], population.slack[0]
    alike = _chance_alike(reference[reference != 0], slack) if reference.any() else 1
    if isinstance(found, Moments):
        figures = np.array([found.mean[0], found.squares[0]]).view(np.uint64)
        is_telling = alike < _MOST_ALIKE_IN_MOMENTS and found.squares[0] > 0
        return _hashed(figures[:1]) + figures[1:] if is_telling else figures[:0]
    own = _by_value(found[:_MOST_ITEMS])[0]
    return np.unique(_hashed(_run_keys(own[own != 0], alike, problem.size)))[:_FINGERPRINT_LENGTH].copy()


def shared_draws(fingerprints: Sequence[Array]) -> Check:
    """Check that no chunks or ranks repeat each other's paths, which would make the standard error too small."""
    return _repeats("share of paths that chunks or ranks repeat from one another", np.concatenate(fingerprints))


def _worst(checks: list[Check]) -> Check:
    return max(checks, key=lambda check: check.error_ratio)


def output_checks(problem: Problem, column: Column, outputs: Array, population: Population) -> Iterator[Check]:
    """Check finite outputs' mean, variance, distribution and repeats. The worst of an item's values stands for all."""
    by_value = list(zip(column.headers(problem), _by_value(outputs[:_MOST_ITEMS]), *population, strict=True))
    # The mean is of every item, since the last ones may be the wrong ones.
    everything = list(outputs.reshape(len(outputs), -1).T)
    if by_value[1:]:
        # Each value may be right by itself, and their dependence wrong. Their sum shows that.
        everything.append(outputs.reshape(len(outputs), -1).sum(axis=1, dtype=np.float64))
        values, slack = (each.sum(axis=0) for each in population)
        by_value.append((f"total {column.name}", everything[-1][:_MOST_ITEMS], values, slack))
    yield _worst(
        [
            _means(f"mean {name}", all_own.astype(np.float64), reference, slack)
            for (name, _, reference, slack), all_own in zip(by_value, everything, strict=True)
        ]
    )
    variances = []
    for name, own, reference, slack in by_value:
        centre = (own.sum() + reference.sum()) / (len(own) + len(reference))
        away = np.abs(reference - centre)
        variances.append(_means(f"variance of {name}", (own - centre) ** 2, away**2, slack * (2 * away + slack)))
    yield _worst(variances)
    yield _worst([_distributions(f"gap between the distributions of {name}", *rest) for name, *rest in by_value])
    name, own, reference, slack = by_value[0]
    yield _repeats(f"share of repeats in {name}", _run_keys(own, _chance_alike(reference, slack), len(own)))


def estimate_checks(names: Sequence[str], moments: Moments, population: Population) -> Iterator[Check]:
    """Check an implementation that gives only each mean and its standard error."""
    means, errors = [], []
    for name, count, value, deviation, reference, slack in zip(
        names, moments.count, moments.mean, moments.deviation, *population, strict=True
    ):
        expected, spread, rounding = float(reference.mean()), float(reference.std()), float(slack.mean())
        error = _standard_error(deviation**2, count, reference, value - expected)
        means.append(Check(f"estimate of {name}", value, expected, STANDARD_ERRORS * error + rounding))
        in_variance = float(np.square(reference - expected).std()) * math.sqrt(1 / count + 1 / len(reference))
        allowed = math.sqrt(spread**2 + STANDARD_ERRORS * in_variance) - spread + _LOOSE_SPREAD * spread + rounding
        root = math.sqrt(count)
        errors.append(Check(f"standard error of {name}", deviation / root, spread / root, allowed / root))
    yield from map(_worst, (means, errors))
