"""CUDA, through cuda-core. NVRTC compiles straight to machine code, so no toolkit is needed."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda import core
from cuda.bindings import driver

from finbench.backends.base import GPU_LANES, Argument, Backend, Build, Pending
from finbench.backends.source import text_hash
from finbench.backends.text import TextBackend, TextKernel
from finbench.benchmarks.base import Array, Shape
from finbench.hardware.cuda_probe import checked, toolchain
from finbench.hardware.device import Device


class CudaLane:
    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self._handle = stream.handle

    def upload(self, buffer: "CudaBuffer", source: Array) -> None:
        checked(driver.cuMemcpyHtoDAsync(buffer.pointer, source.ctypes.data, source.nbytes, self._handle))

    def fill(self, buffer: "CudaBuffer", byte: int) -> None:
        checked(driver.cuMemsetD8Async(buffer.pointer, byte, buffer.size_bytes, self._handle))

    def launch(self, kernel: "CudaKernel", tiles: int, arguments: Sequence[Argument]) -> None:
        values = [argument.pointer if isinstance(argument, CudaBuffer) else argument for argument in arguments]
        core.launch(self.stream, core.LaunchConfig(grid=tiles, block=kernel.work_group_size), kernel.function, *values)

    def download(self, buffer: "CudaBuffer", target: Array) -> None:
        checked(driver.cuMemcpyDtoHAsync(target.ctypes.data, buffer.pointer, target.nbytes, self._handle))

    def finish(self) -> None:
        self.stream.sync()


class CudaBuffer:
    """Plain allocations: cuda-core's pool would keep freed memory from other processes on the same GPU."""

    def __init__(self, lane: CudaLane, dtype: np.dtype[Any], length: int) -> None:
        self._lane = lane
        self._dtype = dtype
        self.size_bytes = length * dtype.itemsize
        self._pinned = 0
        self.pointer = int(checked(driver.cuMemAlloc(self.size_bytes)))

    @functools.cached_property
    def host(self) -> Array:
        self._pinned = int(checked(driver.cuMemAllocHost(self.size_bytes)))
        return np.frombuffer(memoryview((ctypes.c_ubyte * self.size_bytes).from_address(self._pinned)), self._dtype)

    def upload(self) -> None:
        self._lane.upload(self, self.host)
        self._lane.finish()

    def download(self) -> None:
        self._lane.download(self, self.host)
        self._lane.finish()

    def fill(self, byte: int) -> None:
        self._lane.fill(self, byte)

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
    lane: CudaLane
    function: Any

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        timed = core.EventOptions(timing_enabled=True)
        start = self.lane.stream.record(options=timed)
        self.lane.launch(self, tiles, arguments)
        end = self.lane.stream.record(options=timed)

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
        self.lanes = [CudaLane(self._gpu.create_stream()) for _ in range(GPU_LANES)]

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
        return CudaKernel(build, shape.tile, shape.work_group_size, limit, self.lanes[0], function)

    def allocate(self, dtype: np.dtype[Any], length: int) -> CudaBuffer:
        return CudaBuffer(self.lanes[0], dtype, length)

    def free_memory_bytes(self) -> int:
        return int(checked(driver.cuMemGetInfo()))


def open_device(device: Device, threads: int | None) -> Backend:
    return CudaBackend(device)
