"""The BLAS libraries that a kernel on the CPU may call."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import threadpoolctl


@functools.cache
def _libraries() -> Any:
    # A controller finds only the libraries that are loaded, and Numba calls SciPy's.
    import scipy.linalg  # noqa: F401

    return threadpoolctl.ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep BLAS to its caller's thread, so that a case uses only the threads that its row reports."""
    limited: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limited


def blas_in_use() -> str | None:
    """Each library, with its version and the CPU that it chose code for. That choice can double a product's time."""
    found = _libraries().select(user_api="blas").info()
    names = {" ".join(filter(None, map(each.get, ("internal_api", "version", "architecture")))) for each in found}
    return ", ".join(sorted(names)) or None
