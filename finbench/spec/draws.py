"""Random inputs that depend only on the seed and the item's index.

Datasets shape these draws with +, −, ×, ÷ and rounding alone. IEEE 754 fixes those to the last bit, which it does
not for exp and log, so every machine makes the same inputs.
"""

import zlib

import numpy as np

from finbench.spec.arrays import Array


def uniforms(seed: int, stream: str, start: int, count: int) -> Array:
    """Numbers `start` to `start + count` of a named stream, uniform in [0, 1)."""
    # NumPy keeps a bit generator's raw output the same across versions, but not a Generator's.
    generator = np.random.PCG64([zlib.crc32(stream.encode()), seed])
    generator.advance(start)
    return (generator.random_raw(count) >> np.uint64(11)).view(np.int64) * 2.0**-53


def to_step(values: Array, steps_per_unit: int) -> Array:
    """Values as they are quoted: in cents for 100, in basis points for 10,000."""
    return np.asarray(np.rint(values * steps_per_unit) / steps_per_unit)


def own_seed(seed: int, first: int) -> int:
    """63 bits for another generator than the benchmark's, in the chunk that starts at item `first`."""
    return int(np.random.SeedSequence([seed, first]).generate_state(1, np.uint64)[0]) >> 1
