"""Normal draws that depend only on the seed, the path and the step."""

import math
from typing import Any

import numpy as np

from finbench.kernels.numba.elementary import cos_sin_of_turns, log_of_ratio
from finbench.kernels.numba.primitives import compiled, inlined, like

LOW = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)


@inlined
def philox(x0: Any, x1: Any, x2: Any, x3: Any, key0: Any, key1: Any) -> tuple[Any, Any, Any, Any]:
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

    Each word is the low half of a uint64, as SIMD's widening multiply wants it. The high halves hold junk.
    """
    for _ in range(10):
        product0 = np.uint64(0xD2511F53) * (x0 & LOW)
        product2 = np.uint64(0xCD9E8D57) * (x2 & LOW)
        x0, x1, x2, x3 = (product2 >> HALF) ^ x1 ^ key0, product2, (product0 >> HALF) ^ x3 ^ key1, product0
        key0 += np.uint64(0x9E3779B9)
        key1 += np.uint64(0xBB67AE85)
    return x0, x1, x2, x3


@compiled
def draw_words(seed: Any, first: Any, block: Any, x0: Any, x1: Any, x2: Any, x3: Any, stream: Any = 0) -> None:
    """Fill x0 to x3 with the words for steps 4·block to 4·block + 3 of the paths from `first` on.

    This is a loop of its own because 64-bit lanes would halve the width of the fp32 arithmetic that follows.
    """
    for i in range(x0.size):
        path = first + np.uint64(i)
        x0[i], x1[i], x2[i], x3[i] = philox(path, path >> HALF, np.uint64(block), np.uint64(stream), seed, seed >> HALF)


@inlined
def uniform(model: Any, x: Any) -> Any:
    """(x + 1/2) / 2³², in the type of `model`."""
    return like(model, x) * like(model, 2.0**-32) + like(model, 2.0**-33)


@inlined
def box_muller(model: Any, x0: Any, x1: Any) -> tuple[Any, Any]:
    """R(u0)·cos(2π·u1) and R(u0)·sin(2π·u1), in the precision of `model`."""
    radius = math.sqrt(like(model, -2) * log_of_ratio(uniform(model, x0), like(model, 1)))
    cosine, sine = cos_sin_of_turns(uniform(model, np.int32(x1)))
    return radius * cosine, radius * sine


@compiled
def draw_tile(seed: Any, first: Any, block: Any, stream: Any, words: Any, four: Any) -> None:
    """Fill the rows of `four` with a stream's draws for that block of steps. `words` is scratch of the same shape."""
    draw_words(seed, np.uint64(first), block, words[0], words[1], words[2], words[3], stream)
    for k in (0, 2):
        x0, x1, z0, z1 = words[k], words[k + 1], four[k], four[k + 1]
        for i in range(z0.size):
            z0[i], z1[i] = box_muller(z0[i], x0[i], x1[i])
