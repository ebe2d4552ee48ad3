"""An open port. Its launches are timed by the host's clock, from the call until its `wait` returns."""

import ctypes
import functools
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from finbench.backends.context import Adapters, Call, Context, Kernels, Stopwatch, Stream
from finbench.backends.foreign import ForeignBuffer, ForeignCopies
from finbench.backends.port.declaration import Port
from finbench.backends.port.interface import CBuffer, CLaunch, CParameter, CPort, open_port, text_of
from finbench.backends.program import Buffers, Build, Pending, Program, Span, Work
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.modules import file_stamp
from finbench.spec import Array, Choice, Launch, Number, Problem
from finbench.spec.parameters import format_value

_ALIGNMENT = 128
# A copy that follows a launch may take this much longer than twice the next one, before it is taken to have waited.
_COPY_SLACK_S = 50e-6


def _check(error: bytes | None) -> None:
    if error is not None:
        raise DeviceError(f"The port reported an error: {text_of(error) or 'an empty one. Null means success.'}")


class PortStream(ForeignCopies):
    def __init__(self, port: CPort) -> None:
        self._port = port

    def _copy(self, to: int, source: int, size_bytes: int, is_upload: bool) -> None:
        if not self._port.allocate:
            ctypes.memmove(to, source, size_bytes)
            return
        self.finish()
        _check((self._port.upload if is_upload else self._port.download)(to, source, size_bytes))

    def fill(self, buffer: ForeignBuffer, byte: int) -> None:
        if self._port.allocate:
            _check(self._port.fill(buffer.pointer, byte, buffer.size_bytes))
        else:
            ctypes.memset(buffer.pointer, byte, buffer.size_bytes)

    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        raise NotImplementedError("A port has no steps.")

    def finish(self) -> None:
        if self._port.wait:
            _check(self._port.wait())


def _parameters(problem: Problem) -> list[CParameter]:
    found = []
    for parameter in problem.benchmark.parameters:
        value = problem.params[parameter.name]
        if isinstance(parameter, Choice):
            # A user's book stands in for a dataset, and is none of the choices.
            number = parameter.choices.index(str(value)) if value in parameter.choices else math.nan
        else:
            number = problem.rounded(parameter.name) if isinstance(parameter, Number) else float(value)
        found.append(CParameter(parameter.name.encode(), format_value(value).encode(), number))
    return [*found, CParameter(None, b"", math.nan)]


class PortProgram(Program):
    compiles_in_first_launch = False
    hands_over_stream = True
    rule_on_outputs = "A port must fill in every output before its `run`, or its `wait`, returns."
    rule_on_order = "A port's work must be over when its `run`, or its `wait`, returns."

    def __init__(self, port: CPort, build: Build) -> None:
        self._port, self.build, self.tile = port, build, port.padding or 1

    def bind(self, launch: Launch, buffers: Buffers, stream: Stream) -> Work:
        problem, benchmark = launch.problem, launch.problem.benchmark
        names = [*problem.tables, *(c.name for c in (*benchmark.inputs, *problem.outputs, *benchmark.aggregates))]
        given = [CBuffer(name.encode(), buffers[name].pointer, buffers[name].size_bytes) for name in names]
        parameters = _parameters(problem)
        described = CLaunch(
            *(benchmark.name.encode(), problem.precision == "fp64", problem.seed, launch.first, launch.count),
            (CBuffer * (len(given) + 1))(*given),
            (CParameter * len(parameters))(*parameters),
        )
        run = self._port.run

        def span() -> Pending:
            start = time.perf_counter()
            _check(run(described))
            stream.finish()
            seconds = time.perf_counter() - start
            return lambda: seconds

        return Work([span])


class _CopyingStopwatch(Stopwatch):
    """If a port's `wait` returns too soon, the next copy waits instead. That is then added to the launch's time."""

    def __init__(self, context: "PortContext") -> None:
        self._stream, self._byte = context.streams[0], context.allocate(np.dtype(np.uint8), (1,))

    def _copy_s(self) -> float:
        start = time.perf_counter()
        self._stream.download(self._byte, self._byte.host)
        return time.perf_counter() - start

    def time(self, work: Work) -> float:
        seconds, first_s, second_s = super().time(work), self._copy_s(), self._copy_s()
        return seconds + (first_s - second_s if first_s > 2 * second_s + _COPY_SLACK_S else 0)


class PortContext(Context):
    def __init__(self, device: Device, threads: int | None) -> None:
        assert device.port
        if file_stamp(Path(device.port.path)) != device.port.hash:
            raise DeviceError(f"The port {device.port.name} has changed since this run began. Run finbench again.")
        self._library, self._port = device.port, open_port(device.port.path, threads or usable_cores())
        super().__init__(device, self._port.threads if device.type == "cpu" else None)
        if threads and self.threads not in (None, threads):
            raise NoDeviceError(f"The port {device.port.name} uses {self.threads}, of the {threads} threads asked for.")
        self.streams, self.copies_data = [PortStream(self._port)], bool(self._port.allocate)
        self._host_memory: dict[int, Array] = {}

    def _adapters(self) -> Adapters:
        library = self._library
        build = Build(library.hash, library.compiler, library.flags)
        return {Port: lambda problem, implementation: PortProgram(self._port, build)}

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return _CopyingStopwatch(self) if self.copies_data else Stopwatch()

    def _allocate_here(self, size_bytes: int) -> int:
        memory = np.empty(size_bytes + _ALIGNMENT, np.uint8)
        address = int(memory.ctypes.data + -memory.ctypes.data % _ALIGNMENT)
        self._host_memory[address] = memory
        return address

    def allocate_bytes(self, size_bytes: int, for_host: bool) -> int:
        allocate = (self._port.allocate_host if for_host else self._port.allocate) or self._allocate_here
        if not (address := allocate(size_bytes)):
            raise DeviceError(f"The port could not allocate {size_bytes:,} bytes. Try a smaller --size.")
        return int(address)

    def release_bytes(self, address: int, for_host: bool) -> None:
        if self._host_memory.pop(address, None) is None:
            (self._port.release_host if for_host else self._port.release)(address)

    def _reported_free_bytes(self) -> int | None:
        return self.sensors.free_memory_bytes()

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> ForeignBuffer:
        return ForeignBuffer(self, dtype, shape, margin, is_on_host=not self.copies_data)


def open_device(device: Device, threads: int | None) -> Context:
    return PortContext(device, threads)
