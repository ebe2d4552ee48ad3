"""How often the median's interval holds the true median, on simulated times: `python tools/interval_study.py [TRIALS]`.

It prints the figures in docs/intervals.md and those for fixed numbers of samples, beside those of the plain rule. That
is the binomial ranks alone, which assume independence.
"""

import math
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from finbench.engine import sampling
from finbench.records.statistics import Summary, outside_each_end, summarise

Rule = Callable[[Sequence[float]], Summary]
# Makes a number of values whose true median is 0 and whose standard deviation is about 1.
Noise = Callable[[np.random.Generator, int], NDArray[Any]]

COUNTS = (6, 8, 10, 15, 33, 100, 1000)
# A sample's seconds, and the noise's scale as a share of that.
CASES = ((1e-4, 0.003), (1e-3, 0.02), (1e-3, 0.1), (0.05, 0.1), (0.5, 0.1))


def plain_rule(samples: Sequence[float]) -> Summary:
    ordered, dropped = sorted(samples), outside_each_end(len(samples))
    return Summary(statistics.median(ordered), ordered[dropped], ordered[-1 - dropped])


def autoregressive(correlation: float) -> Noise:
    def noise(generator: np.random.Generator, count: int) -> NDArray[Any]:
        shocks = generator.standard_normal(count)
        shocks[1:] *= math.sqrt(1 - correlation**2)
        return np.asarray(lfilter([1], [1, -correlation], shocks))

    return noise


def skewed(noise: Noise) -> Noise:
    """Log-normal: a floor, and a long tail of slow samples."""
    return lambda generator, count: np.expm1(noise(generator, count))


def drifting(generator: np.random.Generator, count: int) -> NDArray[Any]:
    """A quarter of the variance is a drift that lasts about 50 samples."""
    return 0.5 * autoregressive(0.98)(generator, count) + math.sqrt(0.75) * generator.standard_normal(count)


SERIES = {
    "independent": autoregressive(0),
    "AR(0.5)": autoregressive(0.5),
    "AR(0.8)": autoregressive(0.8),
    "skewed": skewed(autoregressive(0)),
    "skewed AR(0.5)": skewed(autoregressive(0.5)),
    "slow drift": drifting,
}


def _times(noise: Noise, count: int, seconds: float, scale: float, trials: int) -> Iterator[list[float]]:
    generator = np.random.default_rng(0)
    for _ in range(trials):
        yield (seconds * (1 + scale * noise(generator, count))).tolist()


def at_fixed_count(rule: Rule, noise: Noise, count: int, trials: int) -> float:
    """The share of intervals that hold the true median."""
    return statistics.fmean(s.low <= 1 <= s.high for s in map(rule, _times(noise, count, 1, 0.05, trials)))


def _sampled(times: Sequence[float], slow: bool) -> list[float]:
    """What the engine takes of these times, on a clock that only they advance."""
    upcoming, now = iter(times), 0.0

    def take() -> float:
        nonlocal now
        now += (seconds := next(upcoming))
        return seconds

    return sampling.sample_until_steady(take, 1, slow, lambda: now)


def when_stopped(rule: Rule, noise: Noise, seconds: float, scale: float, trials: int) -> tuple[float, int]:
    """The share of intervals that hold the true median when the engine stops, and the median number of samples."""
    with mock.patch.object(sampling, "summarise", rule), mock.patch.dict(os.environ, {sampling.PATIENCE_VARIABLE: ""}):
        series = _times(noise, sampling.MOST_SAMPLES, seconds, scale, trials)
        runs = [_sampled(times, sampling.is_slow(seconds, 1)) for times in series]
    return statistics.fmean(s.low <= seconds <= s.high for s in map(rule, runs)), statistics.median_low(map(len, runs))


def _print_table(columns: Sequence[str], cells_of: Callable[[Noise], Iterator[str]]) -> None:
    print(f"| series | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
    for name, noise in SERIES.items():
        print(f"| {name} | {' | '.join(cells_of(noise))} |", flush=True)
    print()


def main() -> None:
    trials, rules = int(sys.argv[1]) if sys.argv[1:] else 2000, (plain_rule, summarise)

    def fixed(noise: Noise) -> Iterator[str]:
        for count in COUNTS:
            yield " / ".join(f"{100 * at_fixed_count(rule, noise, count, trials):.0f}" for rule in rules)

    def stopped(noise: Noise) -> Iterator[str]:
        for seconds, scale in CASES:
            results = (when_stopped(rule, noise, seconds, scale, trials) for rule in rules)
            yield " / ".join(f"{100 * coverage:.0f} ({count})" for coverage, count in results)

    print(f"Coverage in %, of the plain rule / of finbench's, in {trials} simulated trials a cell.\n")
    _print_table([f"{count} samples" for count in COUNTS], fixed)
    _print_table([f"{1000 * seconds:g} ms, {100 * scale:g}%" for seconds, scale in CASES], stopped)


if __name__ == "__main__":
    main()
