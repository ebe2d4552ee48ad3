"""Keeping BLAS to its caller's thread, so that a case uses only the threads that its row reports."""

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
    limited: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limited
