"""A median and its 95% interval, from samples that may depend on those before them.

The interval spans the middle 1.96/√n of the sorted samples, where n is their effective count. It is never narrower than
the textbook one, from binomial ranks. tools/interval_study.py measures how often it covers.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Sampling aims for this noise, and a case that ends above it is flagged.
TARGET_NOISE = 0.01
# Few samples can hide a strong autocorrelation, so its estimate is raised by this many standard errors.
_CAUTION = 1.5
_BATCHES = 8
_SHORTEST_BATCH = 4


@dataclass(frozen=True)
class Summary:
    median: float
    low: float
    high: float

    @property
    def noise(self) -> float:
        """The interval's half-width over the median."""
        return (self.high - self.low) / 2 / self.median if self.median > 0 else 0.0


@functools.cache
def outside_each_end(count: int) -> int:
    """How many of `count` independent samples lie beyond each end of the median's 95% interval.

    The number of samples below the true median is binomial with p = 1/2, and each tail gets 2.5%.
    """
    # scipy.stats.binom gives the same, and takes a second longer to import.
    from scipy.special import bdtr

    return max(int(np.count_nonzero(bdtr(np.arange(count // 2), count, 0.5) <= 0.025)) - 1, 0)


def _effective_count(ranks: NDArray[np.float64]) -> float:
    """The effective sample size of a series. It is given as ranks, so that an outlier can't sway the estimate."""
    count, centred = len(ranks), ranks - ranks.mean()
    if not (variance := float(np.mean(centred**2))):
        return count
    correlation = float(np.sum(centred[1:] * centred[:-1])) / count / variance
    # The second term is the estimate's bias in an autoregressive series.
    correlation += (1 + 4 * correlation) / count + _CAUTION * math.sqrt((1 - correlation**2) / count)
    correlation = max(correlation, 0.0)
    effective = count * (1 - correlation) / (1 + correlation)
    # Slow drift barely shows between neighbours, but it moves the means of long batches apart.
    if count >= _BATCHES * _SHORTEST_BATCH:
        means = [batch.mean() for batch in np.array_split(centred, _BATCHES)]
        if variance_of_mean := float(np.var(means, ddof=1)) / _BATCHES:
            effective = min(effective, variance / variance_of_mean)
    # The floor bounds the interval of a series that only climbs. It is lower under 10 samples, which show less.
    return max(effective, min(count / 10, 1.0))


def summarise(samples: Sequence[float]) -> Summary:
    """The median and its interval. The samples must be in the order in which they were taken."""
    series = np.asarray(samples, float)
    ordered, count = np.sort(series), len(series)
    median = float(np.median(ordered))
    # Equal samples share a rank.
    ranks = (np.searchsorted(ordered, series, "left") + np.searchsorted(ordered, series, "right")) / 2
    # The share of the samples that the interval must cover. Over 1, even their whole range is too little.
    coverage = 1.96 / math.sqrt(_effective_count(ranks))
    dropped = max(min(math.floor(count * (1 - coverage) / 2), outside_each_end(count)), 0)
    low, high = float(ordered[dropped]), float(ordered[-1 - dropped])
    if coverage > 1 and low > 0:
        low, high = (median * (end / median) ** coverage for end in (low, high))
    return Summary(median, low, high)
