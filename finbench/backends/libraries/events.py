"""A GPU's events, from CUDA's or HIP's own library, for an array library that offers none."""

import ctypes
import functools
from pathlib import Path

import psutil

from finbench.errors import DeviceError

_NON_BLOCKING = 1


def _loaded(name: str) -> ctypes.CDLL:
    """The copy of a shared library that the array library has already loaded, wherever that is installed."""
    for region in psutil.Process().memory_maps():
        if Path(region.path).name.startswith(name):
            return ctypes.CDLL(region.path)
    raise DeviceError(f"The GPU's clock can't be read, because {name} isn't loaded.")


class Events:
    """A stream of its own on one GPU, and two events on it. HIP's calls are CUDA's under another prefix."""

    def __init__(self, is_amd: bool, ordinal: int) -> None:
        self._library, self._prefix = (_loaded("libamdhip64.so"), "hip") if is_amd else (_loaded("libcuda.so"), "cu")
        if is_amd:
            self._call("SetDevice", ordinal)
        else:
            self._call("CtxSetCurrent", self._create("DevicePrimaryCtxRetain", ordinal))
        suffix = "WithFlags" if is_amd else ""
        self._stream = self._create(f"StreamCreate{suffix}", _NON_BLOCKING)
        self._start, self._end = (self._create(f"EventCreate{suffix}", 0) for _ in range(2))
        self.record_start = functools.partial(self._call, "EventRecord", self._start, self._stream)
        self.record_end = functools.partial(self._call, "EventRecord", self._end, self._stream)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, self._prefix + name)(*arguments):
            raise DeviceError(f"{self._prefix}{name} failed with error {status}.")

    def _create(self, name: str, argument: int) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self._call(name, ctypes.byref(handle), argument)
        return handle

    @property
    def stream(self) -> int | None:
        """The stream's handle, as DLPack takes it."""
        return self._stream.value

    def seconds(self) -> float:
        """Waits for the second event, and returns the time since the first."""
        milliseconds = ctypes.c_float()
        self._call("EventSynchronize", self._end)
        self._call("EventElapsedTime", ctypes.byref(milliseconds), self._start, self._end)
        return milliseconds.value / 1000
