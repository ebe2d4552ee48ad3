"""Sobol points of 32 bits, in Gray-code order, with Joe and Kuo's direction numbers."""

import functools
from importlib import resources

import numpy as np
from numpy.typing import ArrayLike, NDArray

BITS = 32


def _extended(polynomial: int, *first: int) -> list[int]:
    """Sobol's recurrence, on the odd whole numbers that are the directions' leading bits."""
    numbers, degree = list(first), len(first)
    while len(numbers) < BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            number ^= (polynomial >> (degree - back) & 1) * numbers[-back] << back
        numbers.append(number)
    return numbers


@functools.lru_cache(4)
def directions(dimensions: int) -> NDArray[np.uint32]:
    """A row for each bit of a point's number, and a column for each dimension."""
    text = resources.files(__package__).joinpath("joe_kuo.txt").read_text(encoding="ascii")
    lines = [line for line in text.splitlines() if not line.startswith("#")][: dimensions - 1]
    numbers = np.array([[1] * BITS, *(_extended(*map(int, line.split())) for line in lines)], np.int64)
    return np.asarray((numbers << np.arange(BITS - 1, -1, -1)).T, np.uint32, order="C")


def points(numbers: ArrayLike, dimensions: int) -> NDArray[np.uint32]:
    """A row for each of the numbered points."""
    gray = np.asarray(numbers) ^ np.asarray(numbers) >> 1
    found = np.zeros((len(gray), dimensions), np.uint32)
    for bit in range(int(gray.max()).bit_length()):
        found[gray >> bit & 1 == 1] ^= directions(dimensions)[bit]
    return found
