"""Calling OpenCL's C functions directly, where pyopencl's own time would hold up a launch or a request.

pyopencl takes 20 µs to set a scalar argument, and its event for each kernel costs NVIDIA's GPUs 3 µs between kernels.
If a direct call isn't to be had, or is refused, pyopencl makes it, and raises the error if there is one.
"""

import ctypes
import functools
import math
import mmap
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from finbench.backends.context import Buffer, Call, Context, Kernels, Stream
from finbench.backends.opencl.queries import loader_function
from finbench.backends.program import Work
from finbench.backends.routes import Allocated, BlockRoute, Layouts
from finbench.errors import DeviceError
from finbench.spec import Array

Command = Callable[[], object]


def _handle(owner: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(owner.int_ptr)


def _direct(name: str, arguments: Sequence[object], through_pyopencl: Command) -> Command:
    if not (function := loader_function(name)):
        return through_pyopencl
    return lambda: function(*arguments) and through_pyopencl()


def _setting(kernel: cl.Kernel, position: int, value: Any) -> Command:
    usual = functools.partial(kernel.set_arg, position, value)
    if not isinstance(value, np.generic):
        return usual
    return _direct("clSetKernelArg", (_handle(kernel), position, ctypes.c_size_t(value.nbytes), value.tobytes()), usual)


class BoundLaunch:
    """One kernel's launch, with the arguments that differ from those of its last launch in the same span."""

    def __init__(self, queue: cl.CommandQueue, kernel: cl.Kernel, threads: int, group: int, changes: list[Any]) -> None:
        self._settings = [_setting(kernel, *change) for change in changes]
        self._usual = functools.partial(cl.enqueue_nd_range_kernel, queue, kernel, (threads,), (group,))
        sizes = (ctypes.byref(ctypes.c_size_t(size)) for size in (threads, group))
        arguments = (_handle(queue), _handle(kernel), 1, None, *sizes, 0, None, None)
        self._direct = _direct("clEnqueueNDRangeKernel", arguments, self._usual)

    def with_event(self) -> cl.Event:
        for setting in self._settings:
            setting()
        return self._usual()

    def without_event(self) -> None:
        for setting in self._settings:
            setting()
        self._direct()


def bind_launches(queue: cl.CommandQueue, kernels: Kernels, calls: Sequence[Call]) -> list[BoundLaunch]:
    assert kernels.build.shape
    group, launches = kernels.build.shape.work_group_size, []
    # A kernel keeps its arguments from one launch to the next.
    earlier: dict[str, list[object]] = {}
    for name, groups, arguments in calls:
        kernel = kernels.kernel(name)
        if kernel.num_args != len(arguments):
            raise DeviceError(f"{name} takes {kernel.num_args} arguments, and is given {len(arguments)}.")
        values: list[Any] = [getattr(each, "memory", each) for each in arguments]
        keys: list[object] = [each.tobytes() if isinstance(each, np.generic) else id(each) for each in values]
        changes = [(n, values[n]) for n, key in enumerate(keys) if name not in earlier or key != earlier[name][n]]
        earlier[name] = keys
        launches.append(BoundLaunch(queue, kernel, groups * group, group, changes))
    return launches


@dataclass(eq=False)
class _Part:
    """Part of a block, which kernels and launchers take as they take a buffer."""

    memory: cl.Buffer
    host: Array

    def __post_init__(self) -> None:
        self.dtype: np.dtype[Any] = self.host.dtype
        self.shape = self.host.shape

    def close(self) -> None:
        self.memory.release()


class DirectRoute(BlockRoute):
    """A write, the kernels and a read that blocks, none of which makes an event."""

    def __init__(self, context: Context, stream: Stream, queue: cl.CommandQueue) -> None:
        super().__init__(context, stream)
        self._commands = queue
        self.alignment = max(self.alignment, queue.device.mem_base_addr_align // 8)

    def _part(self, block: Any, offset: int, host: Array) -> Buffer:
        return _Part(block.memory.get_sub_region(offset, host.nbytes), host)

    def _copy(self, block: Any, is_upload: bool) -> Command:
        sizes = ctypes.c_size_t(0), ctypes.c_size_t(block.host.nbytes), ctypes.c_void_p(block.host.ctypes.data)
        arguments = (_handle(self._commands), _handle(block.memory), int(not is_upload), *sizes, 0, None, None)
        ends = (block.memory, block.host) if is_upload else (block.host, block.memory)
        name = "clEnqueueWriteBuffer" if is_upload else "clEnqueueReadBuffer"
        return _direct(name, arguments, lambda: cl.enqueue_copy(self._commands, *ends))

    def server(self, uploads: Sequence[Buffer], work: Work, downloads: Sequence[Buffer]) -> Callable[[], None]:
        reads = [self._copy(block, is_upload=False) for block in downloads] or [self._commands.finish]
        commands = [*(self._copy(block, is_upload=True) for block in uploads), *work.spans, *reads]

        def serve() -> None:
            for command in commands:
                command()

        return serve


class InPlaceRoute(DirectRoute):
    """A CPU's runtime works on the host's own memory, if that is aligned. OpenCL lets it work on a copy instead."""

    may_not_work = True

    @property
    def name(self) -> str:
        return "in place"

    def allocate(self, layouts: Layouts, releases: ExitStack) -> Allocated:
        parts, flags = {}, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        for name, (dtype, shape) in layouts.items():
            host = np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * dtype.itemsize))
            parts[name] = _Part(cl.Buffer(self._commands.context, flags, hostbuf=host), host)
            releases.callback(parts[name].close)
        return Allocated(parts, [])
