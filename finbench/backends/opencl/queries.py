"""Reaching what only some OpenCL drivers have, or what pyopencl doesn't offer."""

import ctypes
import functools
import sys
from typing import Any


def optional(handle: Any, query: str) -> Any:
    """A property that pyopencl offers, or None. Drivers refuse in many ways."""
    try:
        return getattr(handle, query)
    except Exception:
        return None


def amd_property(handle: Any, query: str) -> Any:
    """A device property that AMD's own runtime adds, or None."""
    return optional(handle, query) if "cl_amd_device_attribute_query" in handle.extensions.split() else None


def free_bytes_amd(handle: Any) -> int | None:
    """AMD answers in KiB, with all that is free and then the largest free block."""
    answer = amd_property(handle, "global_free_memory_amd")
    return 1024 * int(answer[0]) if answer else None


@functools.cache
def loader_function(name: str) -> Any:
    """OpenCL's C function, from the loader that pyopencl is linked with. Windows finds it only by that one's name."""
    from pyopencl import _cl

    return optional(ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else _cl.__file__), name)


def words(handle: Any, extension: str, query: int, count: int) -> list[int]:
    """An extension's property of `count` 32-bit words, which pyopencl doesn't offer. Empty if the driver refuses."""
    if extension not in handle.extensions.split():
        return []
    ask = loader_function("clGetDeviceInfo")
    answer = (ctypes.c_uint32 * count)()
    failed = not ask or ask(ctypes.c_void_p(handle.int_ptr), query, ctypes.c_size_t(4 * count), answer, None)
    return [] if failed else list(answer)
