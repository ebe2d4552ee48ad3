"""The highest fortieth of each of several quantities, exactly, however the items are split into launches.

Each launch returns its own highest values, in the aggregate `tails`, which has a row for each quantity.
"""

import math
from collections.abc import Sequence

import numpy as np

from finbench.spec import Array, Columns, Problem

# The tail has one item in this many, which is 2.5%.
ONE_IN = 40


def rank_of_quantile(size: int, one_in: int) -> int:
    """The quantile p = 1 − 1/`one_in` is the ⌈p·size⌉-th value from the bottom, and so this many from the top."""
    return size // one_in + 1


def kept(problem: Problem, count: int) -> int:
    """How many of each quantity's highest values a launch of `count` items returns.

    That is its own share of the tail, and a margin that chance exceeds less than once in 10²⁰ (by Bernstein's bound).
    """
    tail = rank_of_quantile(problem.size, ONE_IN)
    return min(tail, math.ceil(count * tail / problem.size + 10 * math.sqrt(count / ONE_IN)) + 40)


def highest(problem: Problem, rows: Array, filler: float) -> Array:
    """What a launch with these values should return, in rising order. `filler`, a lower value, makes up a short row."""
    length = kept(problem, rows.shape[1])
    padded = np.pad(rows, [(0, 0), (max(length - rows.shape[1], 0), 0)], constant_values=filler)
    return np.sort(np.partition(padded, -length)[:, -length:])


def merged(problem: Problem, launches: Sequence[Columns]) -> Array:
    """Each quantity's tail, falling to its 97.5% quantile. It is NaN if the launches may have left out part of it."""
    length, parts = rank_of_quantile(problem.size, ONE_IN), [launch["tails"] for launch in launches]
    together = np.concatenate(parts, axis=1)
    if together.shape[1] < length:
        return np.broadcast_to(np.nan, (len(together), length))
    together.sort()
    tails = together[:, : -length - 1 : -1]
    tails[np.max([part.min(axis=1) for part in parts], axis=0) > tails[:, -1]] = np.nan
    return np.asarray(tails)


def host_bytes(problem: Problem, quantities: int) -> int:
    """The host keeps every launch's tails until the end, and then merges them."""
    return 2 * problem.real().itemsize * quantities * rank_of_quantile(problem.size, ONE_IN)
