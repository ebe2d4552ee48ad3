"""A median and its confidence interval, with no assumption about the shape of the samples' distribution."""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# Sampling aims for this noise, and a case that ends above it is flagged.
TARGET_NOISE = 0.01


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
def _outside_each_end(count: int) -> int:
    """How many of `count` sorted samples to drop from each end and still hold the median with 95% confidence.

    The number of samples below the true median is binomial with p = 1/2, and each tail gets 1/40.
    """
    dropped, ways, tail = 0, 1, 1
    while True:
        ways = ways * (count - dropped) // (dropped + 1)
        tail += ways
        if 40 * tail > 2**count:
            return dropped
        dropped += 1


def summarise(samples: Sequence[float]) -> Summary:
    ordered = sorted(samples)
    dropped = _outside_each_end(len(ordered))
    return Summary(statistics.median(ordered), ordered[dropped], ordered[-1 - dropped])
