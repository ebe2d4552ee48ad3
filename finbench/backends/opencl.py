"""OpenCL, through pyopencl."""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyopencl as cl

from finbench.backends.base import GPU_LANES, Argument, Backend, Build, Pending
from finbench.backends.source import text_hash
from finbench.backends.text import TextBackend, TextKernel
from finbench.benchmarks.base import Array, Shape
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware import nvml
from finbench.hardware.compiler_settings import settings_of
from finbench.hardware.device import Device
from finbench.hardware.opencl_probe import find_handle
from finbench.hardware.pocl_trial import with_own_builtins


@functools.cache
def _block_of(byte: int) -> Array:
    return np.full(2**18, byte, np.uint8)


class OpenClLane:
    def __init__(self, context: cl.Context) -> None:
        self.queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        # pyopencl waits for a transfer when its event is dropped, so they are kept until the end.
        self._transfers: list[cl.Event] = []

    def upload(self, buffer: "OpenClBuffer", source: Array) -> None:
        self._transfers.append(cl.enqueue_copy(self.queue, buffer.memory, source, is_blocking=False))

    def fill(self, buffer: "OpenClBuffer", byte: int) -> None:
        """Writes a block, and doubles it by copies. On Apple's GPUs the driver's fill is reported to leave garbage."""
        memory = buffer.memory
        block = _block_of(byte)[: memory.size]
        self.upload(buffer, block)
        filled = len(block)
        while filled < memory.size:
            count = min(filled, memory.size - filled)
            cl.enqueue_copy(self.queue, memory, memory, byte_count=count, dst_offset=filled)
            filled += count

    def launch(self, kernel: "OpenClKernel", tiles: int, arguments: Sequence[Argument]) -> cl.Event:
        values: list[Any] = [a.memory if isinstance(a, OpenClBuffer) else a for a in arguments]
        for position, value in enumerate(values):
            kernel.function.set_arg(position, value)
        group = kernel.work_group_size
        return cl.enqueue_nd_range_kernel(self.queue, kernel.function, (tiles * group,), (group,))

    def download(self, buffer: "OpenClBuffer", target: Array) -> None:
        self._transfers.append(cl.enqueue_copy(self.queue, target, buffer.memory, is_blocking=False))
        # A driver may hold a queue's work back until it is flushed.
        self.queue.flush()

    def finish(self) -> None:
        self.queue.finish()
        # Only an event tells that its command failed.
        while self._transfers:
            self._transfers.pop().wait()


class OpenClBuffer:
    def __init__(self, lane: OpenClLane, dtype: np.dtype[Any], length: int, pinned: bool) -> None:
        self._lane = lane
        self._queue = lane.queue
        self._dtype = dtype
        self._length = length
        self._pinned = pinned
        self._releases = contextlib.ExitStack()
        self.memory = self._allocate(cl.mem_flags.READ_WRITE)

    def _allocate(self, flags: int) -> cl.Buffer:
        memory = cl.Buffer(self._queue.context, flags, self._length * self._dtype.itemsize)
        self._releases.callback(memory.release)
        return memory

    @functools.cached_property
    def host(self) -> Array:
        if not self._pinned:
            return np.empty(self._length, self._dtype)
        # Mapping a host-allocated buffer is OpenCL's only way to ask for pinned memory.
        staging = self._allocate(cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Any = cl.enqueue_map_buffer(self._queue, staging, flags, 0, (self._length,), self._dtype)[0]
        self._releases.callback(lambda: mapped.base.release(self._queue).wait())
        return np.asarray(mapped)

    def upload(self) -> None:
        self._lane.upload(self, self.host)
        self._lane.finish()

    def download(self) -> None:
        self._lane.download(self, self.host)
        self._lane.finish()

    def fill(self, byte: int) -> None:
        self._lane.fill(self, byte)
        self._lane.finish()

    def close(self) -> None:
        # After a fault these fail too, and would hide the first error.
        with contextlib.suppress(cl.Error):
            self._releases.close()


@dataclass(frozen=True)
class OpenClKernel:
    build: Build
    tile: int
    work_group_size: int
    work_group_limit: int
    lane: OpenClLane
    function: cl.Kernel

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        event = self.lane.launch(self, tiles, arguments)

        def wait() -> float:
            event.wait()
            return (event.profile.end - event.profile.start) / 1e9

        return wait


class OpenClBackend(TextBackend):
    def __init__(self, device: Device, threads: int | None) -> None:
        super().__init__(device)
        self._handle = find_handle(device)
        if self._handle is None:
            raise DeviceError(f"{device.id} is no longer {device.name}: the drivers have changed. Run finbench again.")
        if threads and device.type == "cpu" and self._handle.max_compute_units != threads:
            self._handle = self._part(threads)
        self.threads = self._handle.max_compute_units if device.type == "cpu" else None
        self._context = cl.Context([self._handle])
        self.lanes = [OpenClLane(self._context) for _ in range(GPU_LANES if device.type == "gpu" else 1)]

    def _part(self, threads: int) -> cl.Device:
        equal_parts: list[Any] = [cl.device_partition_property.EQUALLY, threads]
        try:
            return cast(cl.Device, self._handle.create_sub_devices(equal_parts)[0])
        except cl.Error as error:
            raise NoDeviceError(f"{self.device.platform} can't be limited to {threads} threads: {error}") from error

    def _build(self, text: str, name: str, shape: Shape, options: tuple[str, ...]) -> TextKernel:
        asked, source = list(options), with_own_builtins(text) if self.device.own_builtins else text
        # pyopencl adds these by itself.
        options += tuple(os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                # Drivers cache their own builds, and pyopencl's cache adds a lock that a killed process leaves behind.
                program = cl.Program(self._context, source).build(asked, cache_dir=False)  # type: ignore[arg-type]
            function = cl.Kernel(program, name)
        except cl.Error as error:
            # pyopencl wraps the driver's log in lines of its own.
            log = re.sub(r"\A.*?^Build on <.*?$|^\(options: .*", "", str(error), flags=re.DOTALL | re.MULTILINE)
            raise self._build_failure(options, log.strip() or str(error)) from error
        limit = function.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._handle)
        settings = settings_of(self.device)
        build = Build(text_hash(text), self._handle.platform.version.strip(), options, shape, settings)
        return OpenClKernel(build, shape.tile, shape.work_group_size, limit, self.lanes[0], function)

    def allocate(self, dtype: np.dtype[Any], length: int) -> OpenClBuffer:
        return OpenClBuffer(self.lanes[0], dtype, length, pinned=self.device.type == "gpu")

    def free_memory_bytes(self) -> int | None:
        """OpenCL tells only the total. Under MIG, NVML may tell what is free on the whole card, not in this part."""
        return min(
            filter(None, [nvml.Sensors(self.device).free_memory_bytes(), self.device.memory_bytes]), default=None
        )


def open_device(device: Device, threads: int | None) -> Backend:
    return OpenClBackend(device, threads)
