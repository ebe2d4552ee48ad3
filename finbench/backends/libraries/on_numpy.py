"""NumPy as an array library, for a plugin's functions on the numpy backend."""

from typing import Any

import numpy as np
import scipy.special

from finbench.backends.libraries.library import Library
from finbench.spec import PRECISIONS, Array


class Numpy(Library):
    xp = np

    def constant(self, values: Array) -> Array:
        return values

    def to_host(self, array: Array) -> Array:
        return array

    def normal(self, shape: tuple[int, ...], precision: str) -> Any:
        return self._generator.standard_normal(shape, np.dtype(PRECISIONS[precision]))

    def erf(self, x: Any) -> Any:
        return scipy.special.erf(x)

    def ndtr(self, x: Any) -> Any:
        return scipy.special.ndtr(x)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._generator = np.random.default_rng(seed)

    def wait(self, arrays: Any) -> None:
        """NumPy has finished when it returns."""
