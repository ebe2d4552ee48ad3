"""Asking an OpenCL device for properties that only some drivers have."""

import ctypes
from typing import Any


def optional(handle: Any, query: str) -> Any:
    """A property that pyopencl offers, or None. Drivers refuse in many ways."""
    try:
        return getattr(handle, query)
    except Exception:
        return None


def words(handle: Any, extension: str, query: int, count: int) -> list[int]:
    """An extension's property of `count` 32-bit words, or none. For those that pyopencl doesn't offer."""
    if extension not in handle.extensions.split():
        return []
    from pyopencl import _cl

    # The name is looked up in the loader that pyopencl is linked with.
    ask = optional(ctypes.CDLL(_cl.__file__), "clGetDeviceInfo")
    answer = (ctypes.c_uint32 * count)()
    failed = not ask or ask(ctypes.c_void_p(handle.int_ptr), query, ctypes.c_size_t(4 * count), answer, None)
    return [] if failed else list(answer)
