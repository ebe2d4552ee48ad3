"""Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_INCREMENTS = (0x9E3779B9, 0xBB67AE85)

Words = NDArray[np.uint32]


def _high_and_low(multiplier: int, word: Words) -> tuple[Words, Words]:
    product = word.astype(np.uint64) * np.uint64(multiplier)
    return (product >> np.uint64(32)).astype(np.uint32), product.astype(np.uint32)


def philox(counter: Sequence[ArrayLike], key: tuple[int, int]) -> tuple[Words, Words, Words, Words]:
    """Four random words for each counter. The counter's four words broadcast against each other."""
    x0, x1, x2, x3 = (np.asarray(word, dtype=np.uint32) for word in counter)
    for round_number in range(10):
        key0, key1 = (np.uint32((k + round_number * step) % 2**32) for k, step in zip(key, KEY_INCREMENTS, strict=True))
        high0, low0 = _high_and_low(MULTIPLIERS[0], x0)
        high2, low2 = _high_and_low(MULTIPLIERS[1], x2)
        x0, x1, x2, x3 = high2 ^ x1 ^ key0, low2, high0 ^ x3 ^ key1, low0
    return x0, x1, x2, x3
