"""An open device of OpenMP, SYCL or HIP."""

import contextlib
import ctypes
import functools
import os
import shlex
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from finbench.backends import backend_named
from finbench.backends.context import GPU_STREAMS, Call, Context, Kernels, Stopwatch
from finbench.backends.cpp import MODELS
from finbench.backends.cpp.building import build, kernels_source
from finbench.backends.cpp.compiler import FLAGS_SETTING, compile_flags
from finbench.backends.cpp.runtime import CStep, Runtime, runtime_of
from finbench.backends.foreign import ForeignBuffer, ForeignCopies
from finbench.backends.program import Build, Pending, Program, Span
from finbench.backends.routes import OneThreadRoute, Route
from finbench.backends.source import text_hash
from finbench.backends.stopwatch import EventStopwatch
from finbench.backends.text import TextContext
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.isolation.serve import still_working
from finbench.spec import Shape

# A CPU's span is over when it returns, and each one that ends is a heartbeat.
_STEPS_PER_CPU_SPAN = 32
_SPLAT_ADVICE = "GCC makes a vector from a number neither by a cast nor by assignment. Write splat(x) for (real)x."


def _packed(arguments: Sequence[Any]) -> bytes:
    """A step's arguments, as kernels/host/runtime.h takes them."""
    values = (np.uint64(each.pointer) if isinstance(each, ForeignBuffer) else each for each in arguments)
    return b"".join(value.tobytes().ljust(8, b"\0") for value in values)


class CppStream(ForeignCopies):
    def __init__(self, runtime: Runtime, queue: int, is_on_cpu: bool) -> None:
        self._runtime, self._queue, self._is_on_cpu = runtime, queue, is_on_cpu

    def _copy(self, to: int, source: int, size_bytes: int, is_upload: bool) -> None:
        self._runtime.call("copy", self._queue, to, source, size_bytes)

    def fill(self, buffer: ForeignBuffer, byte: int) -> None:
        self._runtime.call("fill", self._queue, buffer.pointer, byte, buffer.size_bytes)

    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        steps = (CStep * len(calls))(
            *(CStep(kernels.kernel(call.kernel), call.groups, _packed(call.arguments)) for call in calls)
        )

        def span() -> Pending:
            marks = self._runtime.ask("start", self._queue, steps, len(steps))
            if self._is_on_cpu:
                # SYCL counts this thread among the CPU's, and gives it work only while it waits for a whole queue.
                self.finish()
                still_working()
            wait = functools.partial(self._runtime.ask, "seconds", marks)
            weakref.finalize(wait, self._runtime.call, "forget", marks).atexit = False
            return wait

        return span

    def finish(self) -> None:
        self._runtime.call("finish", self._queue)


class CppContext(TextContext):
    def __init__(self, device: Device, threads: int | None) -> None:
        super().__init__(device)
        assert device.compiler
        self.language, self._model, self._compiler = device.backend, MODELS[device.backend], device.compiler
        self._runtime, self.copies_data = runtime_of(self._model, self._compiler), not self._model.is_on_host
        # OpenMP's own default takes no notice of a container's share of the cores.
        wanted = threads or (0 if os.environ.get("OMP_NUM_THREADS") else usable_cores())
        given = self._runtime.ask("open", int(device.id.partition(":")[2] or 0), start=wanted)
        if device.type == "cpu":
            if threads and given != threads:
                raise NoDeviceError(f"{device.platform} gives {given} of the {threads} threads that were asked for.")
            self.threads, self.steps_per_span, self.queues_spans = given, _STEPS_PER_CPU_SPAN, False
        count = GPU_STREAMS if device.type == "gpu" else 1
        self.streams = [
            CppStream(self._runtime, self._runtime.ask("new_queue"), device.type == "cpu") for _ in range(count)
        ]

    def _build(self, text: str, shape: Shape, options: tuple[str, ...]) -> Kernels:
        model, compiler, architecture = self._model, self._compiler, self.device.architecture
        try:
            library = build(model, compiler, kernels_source(text, options), "The kernel", architecture, options)
        except DeviceError as error:
            if compiler.family == "GCC" and "__vector(" in str(error):
                raise DeviceError(f"{error}\n{_SPLAT_ADVICE}") from error
            raise

        def kernel(name: str) -> int | None:
            if not (entry := getattr(library, f"launch_{name}", None)):
                raise DeviceError(f"The kernel {name} did not load: no line of the text starts with KERNEL {name}.")
            return ctypes.cast(entry, ctypes.c_void_p).value

        flags = (*compile_flags(model, compiler, architecture), *options)
        settings = backend_named(model.name).compiler_settings(None, os.environ)
        if compiler.flags:
            settings += (FLAGS_SETTING + shlex.join(compiler.flags),)
        return Kernels(Build(text_hash(text), str(compiler), flags, shape, settings), shape.tile, kernel)

    def _work_group_limit(self, kernel: Any) -> int:
        """Each kernel is compiled for its work-group's size."""
        return self.device.max_work_group_size or 1

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch() if self._model.is_on_host else EventStopwatch(self)

    def allocate_bytes(self, size_bytes: int, for_host: bool) -> int:
        return int(self._runtime.ask("allocate", size_bytes, for_host))

    def release_bytes(self, address: int, for_host: bool) -> None:
        # After a fault these fail too, and would hide the first error.
        with contextlib.suppress(DeviceError):
            # SYCL would free memory that queued work is still using.
            for stream in self.streams:
                stream.finish()
            self._runtime.call("release", address, for_host)

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> ForeignBuffer:
        return ForeignBuffer(self, dtype, shape, margin, self._model.is_on_host)

    def routes(self, program: Program) -> Sequence[Route]:
        routes = super().routes(program)
        if not self._model.is_on_host or self.threads == 1:
            return routes
        # On the host, a queue is only a number of threads.
        return [*routes, OneThreadRoute(self, CppStream(self._runtime, queue=1, is_on_cpu=True))]

    def _reported_free_bytes(self) -> int | None:
        if self.device.type == "cpu":
            return None
        return self._runtime.ask("free_bytes") or self.sensors.free_memory_bytes() or self.device.memory_bytes


def open_device(device: Device, threads: int | None) -> Context:
    return CppContext(device, threads)
