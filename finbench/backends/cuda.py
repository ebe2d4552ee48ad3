"""CUDA, through cuda-core. NVRTC compiles straight to machine code, so no toolkit is needed."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda import core
from cuda.bindings import driver

from finbench.backends.base import Argument, Backend, Build, Pending
from finbench.backends.source import text_hash
from finbench.backends.text import TextBackend, TextKernel
from finbench.benchmarks.base import Array, Shape
from finbench.hardware.cuda_probe import checked, toolchain
from finbench.hardware.device import Device


class CudaBuffer:
    """Plain allocations: cuda-core's pool would keep freed memory from other processes on the same GPU."""

    def __init__(self, stream: Any, dtype: np.dtype[Any], length: int) -> None:
        self._stream = stream
        self._dtype = dtype
        self._bytes = length * dtype.itemsize
        self._pinned = 0
        self.pointer = int(checked(driver.cuMemAlloc(self._bytes)))

    @functools.cached_property
    def host(self) -> Array:
        self._pinned = int(checked(driver.cuMemAllocHost(self._bytes)))
        return np.frombuffer(memoryview((ctypes.c_ubyte * self._bytes).from_address(self._pinned)), self._dtype)

    def upload(self) -> None:
        checked(driver.cuMemcpyHtoDAsync(self.pointer, self.host.ctypes.data, self._bytes, self._stream.handle))
        self._stream.sync()

    def download(self) -> None:
        checked(driver.cuMemcpyDtoHAsync(self.host.ctypes.data, self.pointer, self._bytes, self._stream.handle))
        self._stream.sync()

    def fill(self, byte: int) -> None:
        checked(driver.cuMemsetD8Async(self.pointer, byte, self._bytes, self._stream.handle))

    def close(self) -> None:
        # Unchecked: after a fault these fail too, and would hide the first error.
        driver.cuMemFree(self.pointer)
        if self._pinned:
            driver.cuMemFreeHost(self._pinned)


@dataclass(frozen=True)
class CudaKernel:
    build: Build
    tile: int
    work_group_size: int
    work_group_limit: int
    stream: Any
    function: Any

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        values = [argument.pointer if isinstance(argument, CudaBuffer) else argument for argument in arguments]
        config = core.LaunchConfig(grid=tiles, block=self.work_group_size)
        timed = core.EventOptions(timing_enabled=True)
        start = self.stream.record(options=timed)
        core.launch(self.stream, config, self.function, *values)
        end = self.stream.record(options=timed)

        def wait() -> float:
            end.sync()
            return float(end - start) / 1000

        return wait


class CudaBackend(TextBackend):
    threads = None

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._gpu = core.Device(int(device.id.removeprefix("cuda:")))
        self._gpu.set_current()
        self._stream = self._gpu.create_stream()

    def _build(self, text: str, name: str, shape: Shape, options: tuple[str, ...]) -> TextKernel:
        tools = toolchain()
        architecture, kind = tools.target(int(self._gpu.arch))
        macros = [option.removeprefix("-D") for option in options]
        settings = core.ProgramOptions(name=f"{name}.cu", arch=architecture, define_macro=macros)
        try:
            function = core.Program(text, "c++", settings).compile(kind).get_kernel(name)
        except Exception as error:
            raise self._build_failure(options, str(error)) from error
        build = Build(text_hash(text), tools.compiler, (f"-arch={architecture}", *options), shape)
        limit = function.attributes.max_threads_per_block
        return CudaKernel(build, shape.tile, shape.work_group_size, limit, self._stream, function)

    def allocate(self, dtype: np.dtype[Any], length: int) -> CudaBuffer:
        return CudaBuffer(self._stream, dtype, length)

    def free_memory_bytes(self) -> int:
        return int(checked(driver.cuMemGetInfo()))


def open_device(device: Device, threads: int | None) -> Backend:
    return CudaBackend(device)
