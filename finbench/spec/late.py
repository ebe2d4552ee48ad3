"""NumPy, imported at its first use. `finbench list` reads the benchmarks' declarations, and needn't wait for it."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]


class _Late:
    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module("numpy"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import numpy as np

    Array = np.typing.NDArray[Any]
else:
    np, Array = _Late(), Any
