"""Small kernels that measure the memory bandwidth and the peak rate of arithmetic, as kernels/limits.h does."""

from typing import Any

from numba import prange

from finbench.kernels.numba.primitives import compiled, fused, inlined

TILE = 1024


def copy(source: Any, target: Any) -> None:
    for i in prange(target.size):
        target[i] = source[i]


@inlined
def four_steps(x: Any, factor: Any, addend: Any) -> Any:
    return fused(fused(fused(fused(x, factor, addend), factor, addend), factor, addend), factor, addend)


@compiled
def advance(rounds: Any, factor: Any, addend: Any, source: Any, target: Any) -> None:
    """Apply 32 × `rounds` multiply-adds to each item, in chains short enough for the CPU to overlap several."""
    for i in range(target.size):
        target[i] = source[i]
    for _ in range(4 * rounds):
        for i in range(target.size):
            target[i] = four_steps(four_steps(target[i], factor, addend), factor, addend)


def multiply_add(rounds: Any, factor: Any, addend: Any, source: Any, target: Any) -> None:
    for tile in prange(target.size // TILE):
        advance(rounds, factor, addend, source[tile * TILE :][:TILE], target[tile * TILE :][:TILE])
