"""Buffers in memory that a C library allocates and copies: a C++ model's host code, or a port."""

import ctypes
import functools
import math
from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from finbench.spec import Array


class Allocator(Protocol):
    """Gives the addresses of a device's memory, or with `for_host` of the host's."""

    def allocate_bytes(self, size_bytes: int, for_host: bool) -> int: ...
    def release_bytes(self, address: int, for_host: bool) -> None: ...


class ForeignBuffer:
    """With `is_on_host`, the device's array is its own twin."""

    def __init__(
        self, allocator: Allocator, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int, is_on_host: bool
    ) -> None:
        self.dtype, self.shape, self.size_bytes = dtype, shape, math.prod(shape) * dtype.itemsize
        self._allocator, self._is_on_host = allocator, is_on_host
        # Each address that it must release, and whether that is the host's.
        self._held: list[tuple[int, bool]] = []
        self.pointer = self._allocate(self.size_bytes + 2 * margin, for_host=False) + margin

    def _allocate(self, size_bytes: int, for_host: bool) -> int:
        address = self._allocator.allocate_bytes(max(size_bytes, 1), for_host)
        self._held.append((address, for_host))
        return address

    @functools.cached_property
    def host(self) -> Array:
        address = self.pointer if self._is_on_host else self._allocate(self.size_bytes, for_host=True)
        memory = memoryview((ctypes.c_ubyte * self.size_bytes).from_address(address))
        return np.frombuffer(memory, self.dtype).reshape(self.shape)

    def close(self) -> None:
        while self._held:
            self._allocator.release_bytes(*self._held.pop())


class ForeignCopies(ABC):
    """A stream's uploads and downloads. An array that is the device's own isn't copied."""

    @abstractmethod
    def _copy(self, to: int, source: int, size_bytes: int, is_upload: bool) -> None: ...

    def upload(self, buffer: ForeignBuffer, source: Array, offset: int = 0) -> None:
        if buffer.pointer + offset != source.ctypes.data:
            self._copy(buffer.pointer + offset, source.ctypes.data, source.nbytes, is_upload=True)

    def download(self, buffer: ForeignBuffer, target: Array, offset: int = 0) -> None:
        if buffer.pointer + offset != target.ctypes.data:
            self._copy(target.ctypes.data, buffer.pointer + offset, target.nbytes, is_upload=False)
