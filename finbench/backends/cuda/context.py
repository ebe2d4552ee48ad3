"""An open CUDA device."""

import ctypes
import functools
import math
import mmap
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda import core
from cuda.bindings import driver
from cuda.core.utils import StridedMemoryView

from finbench.backends.context import GPU_STREAMS, Call, Context, Kernels
from finbench.backends.cuda.compiler import compile_with_nvrtc
from finbench.backends.cuda.probe import checked, toolchain
from finbench.backends.cuda.routes import CopyingRoute, MappedRoute
from finbench.backends.launcher import LaunchingContext
from finbench.backends.program import Build, Pending, Program, Span, untimed
from finbench.backends.routes import Route
from finbench.backends.source import text_hash
from finbench.backends.text import TextContext
from finbench.errors import DeviceError
from finbench.hardware.device import Device
from finbench.spec import Array, Shape


class CudaBuffer:
    """A plain allocation. cuda-core's pool would keep freed memory from other processes on the same GPU."""

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int) -> None:
        self.dtype, self.shape, self._margin = dtype, shape, margin
        self.size_bytes = math.prod(shape) * dtype.itemsize
        self._pinned = 0
        self.pointer = int(checked(driver.cuMemAlloc(self.size_bytes + 2 * margin))) + margin

    @functools.cached_property
    def host(self) -> Array:
        self._pinned = int(checked(driver.cuMemAllocHost(self.size_bytes)))
        memory = memoryview((ctypes.c_ubyte * self.size_bytes).from_address(self._pinned))
        return np.frombuffer(memory, self.dtype).reshape(self.shape)

    def close(self) -> None:
        # Unchecked: after a fault these fail too, and would hide the first error.
        driver.cuMemFree(self.pointer - self._margin)
        if self._pinned:
            driver.cuMemFreeHost(self._pinned)


class CudaStream:
    def __init__(self, stream: Any, is_timed: bool = True) -> None:
        """Unless it `is_timed`, its spans record no events, and can be captured in a graph."""
        self.native, self._handle, self._is_timed = stream, stream.handle, is_timed

    def upload(self, buffer: CudaBuffer, source: Array, offset: int = 0) -> None:
        checked(driver.cuMemcpyHtoDAsync(buffer.pointer + offset, source.ctypes.data, source.nbytes, self._handle))

    def download(self, buffer: CudaBuffer, target: Array, offset: int = 0) -> None:
        checked(driver.cuMemcpyDtoHAsync(target.ctypes.data, buffer.pointer + offset, target.nbytes, self._handle))

    def fill(self, buffer: CudaBuffer, byte: int) -> None:
        checked(driver.cuMemsetD8Async(buffer.pointer, byte, buffer.size_bytes, self._handle))

    def _kernel_launch(self, kernels: Kernels, call: Call) -> Callable[[], object]:
        assert kernels.build.shape
        config = core.LaunchConfig(grid=call.groups, block=kernels.build.shape.work_group_size)
        values = [getattr(each, "pointer", each) for each in call.arguments]
        return functools.partial(core.launch, self.native, config, kernels.kernel(call.kernel), *values)

    def graph(self, launches: Sequence[Callable[[], object]]) -> Callable[[], object]:
        """Capture launches as a CUDA graph. Replaying it is one call, and leaves the shortest gaps between kernels."""
        checked(driver.cuStreamBeginCapture(self._handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED))
        try:
            for launch in launches:
                launch()
        finally:
            ended = driver.cuStreamEndCapture(self._handle)
        graph = checked(driver.cuGraphInstantiate(checked(ended), 0))
        driver.cuGraphDestroy(checked(ended))

        def replay() -> None:
            checked(driver.cuGraphLaunch(graph, self._handle))

        weakref.finalize(replay, driver.cuGraphExecDestroy, graph).atexit = False
        return replay

    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        launches = [self._kernel_launch(kernels, call) for call in calls]
        if not self._is_timed:
            return untimed(*launches)
        return self.between_events(self.graph(launches) if len(launches) > 1 else launches[0])

    def between_events(self, queue: Callable[[], object]) -> Span:
        if not self._is_timed:
            return untimed(queue)
        timed = core.EventOptions(timing_enabled=True)

        def span() -> Pending:
            start = self.native.record(options=timed)
            queue()
            end = self.native.record(options=timed)

            def wait() -> float:
                end.sync()
                return float(end - start) / 1000

            return wait

        return span

    def finish(self) -> None:
        self.native.sync()


class CudaContext(TextContext, LaunchingContext):
    language = "cuda"
    streams: Sequence[CudaStream]

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._gpu = core.Device(int(device.id.removeprefix("cuda:")))
        self._gpu.set_current()
        self.streams = [CudaStream(self._gpu.create_stream()) for _ in range(GPU_STREAMS)]
        # The last shared memory that was offered, and where it starts if the driver could pin it.
        self._mapping: mmap.mmap | None = None
        self._pinned_address = 0

    def _build(self, text: str, shape: Shape, options: tuple[str, ...]) -> Kernels:
        tools = toolchain()
        architecture, kind = tools.target(int(self._gpu.arch))
        options = (f"-arch={architecture}", *options)
        binary, log = compile_with_nvrtc(text, options, kind)
        if binary is None:
            raise self._build_failure(options, log)
        code = (core.ObjectCode.from_cubin if kind == "cubin" else core.ObjectCode.from_ptx)(binary)

        @functools.cache
        def kernel(name: str) -> Any:
            try:
                return code.get_kernel(name)
            except Exception as error:
                raise DeviceError(f"The kernel {name} did not load: {error}") from error

        return Kernels(Build(text_hash(text), tools.compiler, options, shape), shape.tile, kernel)

    def _work_group_limit(self, kernel: Any) -> int:
        return int(kernel.attributes.max_threads_per_block)

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> CudaBuffer:
        return CudaBuffer(dtype, shape, margin)

    def export(self, buffer: CudaBuffer) -> Any:
        memory = core.Buffer.from_handle(buffer.pointer, buffer.size_bytes)
        return StridedMemoryView.from_buffer(memory, buffer.shape, dtype=buffer.dtype)

    def export_stream(self, stream: CudaStream) -> Any:
        return stream.native

    def span_of(self, queue: Callable[[], object], stream: CudaStream) -> Span:
        return stream.between_events(queue)

    def routes(self, program: Program) -> Sequence[Route]:
        stream = CudaStream(self.streams[0].native, is_timed=False)
        # A user's launcher may decide on the host what to queue, so it isn't captured.
        graph = None if program.hands_over_stream else stream.graph
        return [kind(self, stream, graph) for kind in (CopyingRoute, MappedRoute)]

    def can_borrow(self, array: Array) -> bool:
        """Pin the whole of the array's mapping in place of the last one, and say whether that worked."""
        if not isinstance(array.base, mmap.mmap):
            return False
        if array.base is not self._mapping:
            if self._pinned_address:
                checked(driver.cuMemHostUnregister(self._pinned_address))
            address = np.frombuffer(array.base, np.uint8).ctypes.data
            (status,) = driver.cuMemHostRegister(address, len(array.base), 0)
            self._mapping, self._pinned_address = array.base, address if status == driver.CUresult.CUDA_SUCCESS else 0
        return bool(self._pinned_address)

    def _reported_free_bytes(self) -> int:
        return int(checked(driver.cuMemGetInfo()))


def open_device(device: Device, threads: int | None) -> Context:
    return CudaContext(device)
