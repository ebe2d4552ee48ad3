"""What Numba and NumPy share: they work on host arrays, in place, and are timed by the monotonic clock."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

from finbench.backends.base import Argument, Build, Kernel, Pending
from finbench.backends.source import text_hash
from finbench.benchmarks.base import Array, Shape
from finbench.hardware.device import Device


@dataclass(frozen=True)
class HostBuffer:
    host: Array

    def upload(self) -> None:
        """The kernel reads the host array itself."""

    def download(self) -> None:
        """The kernel writes the host array itself."""

    def fill(self, byte: int) -> None:
        self.host.view(np.uint8).fill(byte)

    def close(self) -> None:
        """NumPy frees the array."""


@dataclass(frozen=True)
class HostKernel:
    build: Build
    tile: int
    function: Callable[..., None]

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        values = [argument.host if isinstance(argument, HostBuffer) else argument for argument in arguments]
        start = time.perf_counter()
        self.function(*values)
        seconds = time.perf_counter() - start
        return lambda: seconds


class HostLane:
    def upload(self, buffer: HostBuffer, source: Array) -> None:
        """With one lane there is one slice, so the source is the buffer."""

    def fill(self, buffer: HostBuffer, byte: int) -> None:
        buffer.fill(byte)

    def launch(self, kernel: Kernel, tiles: int, arguments: Sequence[Argument]) -> None:
        kernel.launch(tiles, arguments)

    def download(self, buffer: HostBuffer, target: Array) -> None:
        """So is the target."""

    def finish(self) -> None:
        """A launch ends before it returns."""


class HostBackend:
    lanes = (HostLane(),)

    def __init__(self, device: Device, threads: int | None) -> None:
        self.device = device
        self.threads = threads

    def compile_tool(self, file: str, name: str, precision: str, shape: Shape) -> Kernel | None:
        return None

    def allocate(self, dtype: np.dtype[Any], length: int) -> HostBuffer:
        return HostBuffer(np.empty(length, dtype))

    def free_memory_bytes(self) -> None:
        return None


def store_moments(values: Array, tile: int, moments: Array) -> None:
    """What kernels/lib/moments.h stores, for each tile of `values`."""
    for number, start in enumerate(range(0, len(values), tile)):
        part = values[start : start + tile].astype(np.float64)
        centre = moments.dtype.type(part.mean())
        moments[4 * number : 4 * number + 4] = len(part), centre, (part - centre).sum(), np.linalg.norm(part - centre)


def package_hash(package: str) -> str:
    """A hash of all the Python source in a package."""
    files = sorted((file for file in resources.files(package).iterdir() if file.name.endswith(".py")), key=str)
    return text_hash("".join(file.read_text(encoding="utf-8") for file in files))
