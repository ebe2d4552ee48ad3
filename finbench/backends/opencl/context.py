"""An open OpenCL device."""

import contextlib
import copy
import functools
import math
import os
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import pyopencl as cl

from finbench.backends.context import GPU_STREAMS, Call, Context, Kernels
from finbench.backends.launcher import LaunchingContext
from finbench.backends.opencl import BACKEND
from finbench.backends.opencl.binaries import build_program
from finbench.backends.opencl.direct import DirectRoute, InPlaceRoute, bind_launches
from finbench.backends.opencl.pocl_trial import with_own_builtins
from finbench.backends.opencl.probe import find_handle
from finbench.backends.opencl.queries import free_bytes_amd
from finbench.backends.program import Build, Pending, Program, Span, untimed
from finbench.backends.routes import Route
from finbench.backends.source import text_hash
from finbench.backends.text import TextContext
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware.device import Device
from finbench.spec import Array, Shape


class OpenClBuffer:
    def __init__(
        self, queue: cl.CommandQueue, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int, pinned: bool
    ) -> None:
        self._queue, self.dtype, self.shape, self._pinned = queue, dtype, shape, pinned
        self._releases = contextlib.ExitStack()
        self._size_bytes, self.margin = math.prod(shape) * dtype.itemsize, margin
        self.memory = self.with_margins = self._allocate(cl.mem_flags.READ_WRITE, 2 * margin)
        if margin:
            self.memory = self.with_margins.get_sub_region(margin, self._size_bytes)
            self._releases.callback(self.memory.release)

    def _allocate(self, flags: int, more_bytes: int = 0) -> cl.Buffer:
        memory = cl.Buffer(self._queue.context, flags, self._size_bytes + more_bytes)
        self._releases.callback(memory.release)
        return memory

    @functools.cached_property
    def host(self) -> Array:
        if not self._pinned:
            return np.empty(self.shape, self.dtype)
        # Mapping a host-allocated buffer is OpenCL's only way to ask for pinned memory.
        staging = self._allocate(cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Any = cl.enqueue_map_buffer(self._queue, staging, flags, 0, (math.prod(self.shape),), self.dtype)[0]
        self._releases.callback(lambda: mapped.base.release(self._queue).wait())
        return np.asarray(mapped).reshape(self.shape)

    def place(self, offset: int) -> tuple[cl.Buffer, int]:
        """The memory object, and the offset in that, for an offset from the buffer's start."""
        return (self.with_margins, self.margin + offset) if offset else (self.memory, 0)

    def close(self) -> None:
        # After a fault these fail too, and would hide the first error.
        with contextlib.suppress(cl.Error):
            self._releases.close()


@functools.cache
def _block_of(byte: int) -> Array:
    return np.full(2**18, byte, np.uint8)


def _seconds_from(first: cl.Event, last: cl.Event) -> float:
    last.wait()
    return (last.profile.end - first.profile.start) / 1e9


class OpenClStream:
    # If it isn't, its spans ask for no events.
    is_timed = True

    def __init__(self, context: cl.Context) -> None:
        self.queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        # pyopencl waits for a transfer when its event is dropped, so they are kept until the end.
        self._transfers: list[cl.Event] = []

    def upload(self, buffer: OpenClBuffer, source: Array, offset: int = 0) -> None:
        memory, start = buffer.place(offset)
        self._transfers.append(cl.enqueue_copy(self.queue, memory, source, dst_offset=start, is_blocking=False))

    def download(self, buffer: OpenClBuffer, target: Array, offset: int = 0) -> None:
        memory, start = buffer.place(offset)
        self._transfers.append(cl.enqueue_copy(self.queue, target, memory, src_offset=start, is_blocking=False))
        # A driver may hold a queue's work back until it is flushed.
        self.queue.flush()

    def fill(self, buffer: OpenClBuffer, byte: int) -> None:
        """Writes a block, and doubles it by copies. On Apple's GPUs the driver's fill is reported to leave garbage."""
        memory = buffer.memory
        block = _block_of(byte)[: memory.size]
        self.upload(buffer, block)
        filled = len(block)
        while filled < memory.size:
            count = min(filled, memory.size - filled)
            cl.enqueue_copy(self.queue, memory, memory, byte_count=count, dst_offset=filled)
            filled += count

    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        *earlier, last = launches = bind_launches(self.queue, kernels, calls)
        if not self.is_timed:
            return untimed(*(launch.without_event for launch in launches))

        def span() -> Pending:
            first = earlier[0].with_event() if earlier else None
            for launch in earlier[1:]:
                launch.without_event()
            end = last.with_event()
            return functools.partial(_seconds_from, first or end, end)

        return span

    def finish(self) -> None:
        self.queue.finish()
        # Only an event tells that its command failed.
        while self._transfers:
            self._transfers.pop().wait()


class OpenClContext(TextContext, LaunchingContext):
    language = "opencl"
    streams: Sequence[OpenClStream]
    steps_per_span = 128

    def __init__(self, device: Device, threads: int | None) -> None:
        super().__init__(device)
        self._handle = find_handle(device)
        if self._handle is None:
            raise DeviceError(f"{device.id} is no longer {device.name}: the drivers have changed. Run finbench again.")
        if threads and device.type == "cpu" and self._handle.max_compute_units != threads:
            self._handle = self._part(threads)
        self.threads = self._handle.max_compute_units if device.type == "cpu" else None
        self._context = cl.Context([self._handle])
        self.streams = [OpenClStream(self._context) for _ in range(GPU_STREAMS if device.type == "gpu" else 1)]

    def _part(self, threads: int) -> cl.Device:
        equal_parts: list[Any] = [cl.device_partition_property.EQUALLY, threads]
        try:
            return cast(cl.Device, self._handle.create_sub_devices(equal_parts)[0])
        except cl.Error as error:
            raise NoDeviceError(f"{self.device.platform} can't be limited to {threads} threads: {error}") from error

    def _build(self, text: str, shape: Shape, options: tuple[str, ...]) -> Kernels:
        asked, source = list(options), with_own_builtins(text) if self.device.own_builtins else text
        # pyopencl adds these by itself.
        options += tuple(os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                built = build_program(self._context, self.device, source, asked)
        except cl.Error as error:
            # pyopencl wraps the driver's log in lines of its own.
            log = re.sub(r"\A.*?^Build on <.*?$|^\(options: .*", "", str(error), flags=re.DOTALL | re.MULTILINE)
            raise self._build_failure(options, log.strip() or str(error)) from error

        @functools.cache
        def kernel(name: str) -> cl.Kernel:
            try:
                return cl.Kernel(built, name)
            except cl.Error as error:
                raise DeviceError(f"The kernel {name} did not load: {error}") from error

        settings = BACKEND.compiler_settings(self.device.runtime, os.environ)
        if self.device.own_builtins:
            settings += ("builtins=finbench",)
        build = Build(text_hash(text), self._handle.platform.version.strip(), options, shape, settings)
        return Kernels(build, shape.tile, kernel)

    def _work_group_limit(self, kernel: Any) -> int:
        return int(kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._handle))

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> OpenClBuffer:
        return OpenClBuffer(self.streams[0].queue, dtype, shape, margin, pinned=self.device.type == "gpu")

    def routes(self, program: Program) -> Sequence[Route]:
        stream = copy.copy(self.streams[0])
        stream.is_timed = False
        kinds = (DirectRoute, InPlaceRoute) if self.device.type == "cpu" else (DirectRoute,)
        return [kind(self, stream, stream.queue) for kind in kinds]

    def export(self, buffer: OpenClBuffer) -> Any:
        """OpenCL's libraries take pyopencl's arrays, and none reads DLPack."""
        from pyopencl.array import Array as DeviceArray

        return DeviceArray(self._context, buffer.shape, buffer.dtype, data=buffer.memory)

    def export_stream(self, stream: OpenClStream) -> cl.CommandQueue:
        return stream.queue

    def span_of(self, queue: Callable[[], object], stream: OpenClStream) -> Span:
        """Not every driver gives a marker a time, so an idle kernel stands on each side of the work."""
        if not stream.is_timed:
            return untimed(queue)
        idle = self.compile_tool("timing", "spin", "fp32", Shape(1, 1))
        turns = np.uint32(0)
        mark = idle.kernel("spin")

        def queue_mark() -> cl.Event:
            mark.set_args(turns, turns, None)
            return cl.enqueue_nd_range_kernel(stream.queue, mark, (1,), (1,))

        def span() -> Pending:
            before = queue_mark()
            queue()
            after = queue_mark()

            def wait() -> float:
                after.wait()
                return (after.profile.start - before.profile.end) / 1e9

            return wait

        return span

    def _reported_free_bytes(self) -> int | None:
        """Standard OpenCL tells only the total. The sensors may tell what is free on a whole card, not in this part."""
        figures = (free_bytes_amd(self._handle), self.sensors.free_memory_bytes(), self.device.memory_bytes)
        return min((figure for figure in figures if figure is not None), default=None)


def open_device(device: Device, threads: int | None) -> Context:
    return OpenClContext(device, threads)
