"""Deciding how many samples to take."""

import importlib
import os
import time
from collections.abc import Callable

from finbench.counts import parse_seconds
from finbench.records.statistics import TARGET_NOISE, summarise

BUDGET_S = 2.0
# Set to a number of seconds, this replaces the time for which a noisy case is sampled.
PATIENCE_VARIABLE = "FINBENCH_SAMPLING_SECONDS"
WARM_UP_S = 0.05
FEWEST_SAMPLES = 10
# The fewest whose range is a 95% interval for the median, if they are independent.
FEWEST_SLOW_SAMPLES = 6
MOST_SAMPLES = 5_000


def warm_up(take: Callable[[], float], clock: Callable[[], float] = time.perf_counter) -> float:
    """Launch until clocks have risen and pages are mapped. Returns the last launch's seconds."""
    # The interval needs it. Loading it between samples would use up their time, and let the device go idle.
    importlib.import_module("scipy.special")
    end = clock() + WARM_UP_S
    while True:
        seconds = take()
        if clock() >= end:
            return seconds


def is_slow(chunk_s: float, share: float) -> bool:
    """Whether the usual fewest samples would overrun the budget. `share` is the chunk's part of the case."""
    return FEWEST_SAMPLES * chunk_s / share > BUDGET_S


def sample_until_steady(
    take: Callable[[], float], share: float, slow: bool, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Sample the first chunk until the median is known well enough, or its share of the budget is spent."""
    patience = os.environ.get(PATIENCE_VARIABLE)
    end = clock() + (parse_seconds(patience, PATIENCE_VARIABLE) if patience else BUDGET_S) * share
    samples = [take() for _ in range(FEWEST_SLOW_SAMPLES if slow else FEWEST_SAMPLES)]
    while summarise(samples).noise > TARGET_NOISE and len(samples) < MOST_SAMPLES and clock() < end:
        # Looking after every sample would stop at the first lucky streak.
        for _ in range(min(len(samples) // 2, MOST_SAMPLES - len(samples))):
            samples.append(take())
            if clock() >= end:
                break
    return samples


def summed(earlier_s: list[float], chunk_s: list[float]) -> list[float]:
    """A case's samples after one more chunk: sample i is the sum of every chunk's i-th time."""
    return [before + now for before, now in zip(earlier_s, chunk_s, strict=True)] if earlier_s else chunk_s
