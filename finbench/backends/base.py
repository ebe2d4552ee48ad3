"""What a backend does: compile, move bytes and launch. It never judges an answer or summarises a time."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from finbench.benchmarks.base import Array, Problem, Shape
from finbench.hardware.device import Device

# As every byte of a value, this is NaN in both precisions and an invalid code.
POISON = 0xFF
# One each for an upload, a kernel and a download.
GPU_LANES = 3


class Buffer(Protocol):
    """An array on the device, and its twin on the host. Transfers end before they return."""

    @property
    def host(self) -> Array: ...
    def upload(self) -> None: ...
    def download(self) -> None: ...
    def fill(self, byte: int) -> None:
        """Set every byte on the device."""

    def close(self) -> None: ...


Argument = np.generic | Buffer
# Waits for a launch, and returns its seconds on the device.
Pending = Callable[[], float]


@dataclass(frozen=True)
class Build:
    """How a kernel was made, for the record."""

    kernel_hash: str
    compiler: str
    options: tuple[str, ...] = ()
    shape: Shape | None = None
    # The environment's settings that changed the code, as NAME=value.
    settings: tuple[str, ...] = ()


class Kernel(Protocol):
    @property
    def build(self) -> Build: ...
    @property
    def tile(self) -> int:
        """Columns are padded to a multiple of this many items, and moments are stored once for each."""

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending: ...


class Lane(Protocol):
    """A queue of work that runs in order, beside the device's other lanes. Only `finish` waits.

    It takes its own backend's buffers and kernels, and parts of those buffers' host arrays.
    """

    def upload(self, buffer: Any, source: Array) -> None: ...
    def fill(self, buffer: Any, byte: int) -> None: ...
    def launch(self, kernel: Any, tiles: int, arguments: Sequence[Argument]) -> object: ...
    def download(self, buffer: Any, target: Array) -> None: ...
    def finish(self) -> None: ...


class Backend(Hashable, Protocol):
    """One open device."""

    device: Device

    @property
    def threads(self) -> int | None:
        """The CPU threads that a launch uses; None on other devices."""

    @property
    def lanes(self) -> Sequence[Lane]:
        """The first is the one that buffers and kernels use by themselves."""

    def compile(self, problem: Problem, edited_text: str | None, shape: Shape | None = None) -> Kernel:
        """`shape` takes the place of the default, for a backend that has launch shapes."""

    def compile_tool(self, file: str, name: str, precision: str, shape: Shape) -> Kernel | None:
        """A kernel in finbench.kernels that is no benchmark's. None if this backend compiles nothing."""

    def allocate(self, dtype: np.dtype[Any], length: int) -> Buffer: ...
    def free_memory_bytes(self) -> int | None:
        """Room on the device, if it has memory of its own."""
