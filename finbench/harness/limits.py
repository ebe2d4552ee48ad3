"""What a device can do at best: its copy bandwidth, and its peak rate of arithmetic in each precision."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from finbench.backends.base import Backend, Kernel
from finbench.benchmarks.base import CPU_VECTOR_WIDTH, PRECISIONS, Problem, Shape
from finbench.errors import DeviceError
from finbench.hardware.host import available_memory_bytes
from finbench.harness.stopwatch import stopwatch_for
from finbench.isolation.serve import report_progress

_COPY_BYTES = {"gpu": 2**30, "cpu": 2**27}
_SAMPLES = 5
_LAUNCH_S = 0.005
_STEPS_PER_ROUND = 32
# Each multiply-add then adds exactly 1, so the result counts them.
_FACTOR, _ADDEND = 1, 1
_MOST_ROUNDS = 2**18


def is_worth_measuring(problem: Problem) -> bool:
    """A small case measures launch delay and caches, and has no distance from these limits."""
    return 10 * problem.size >= problem.benchmark.default_size


def _kernel(backend: Backend, name: str, precision: str) -> Kernel | None:
    on_cpu = backend.device.type == "cpu"
    shape = Shape(1, 4, CPU_VECTOR_WIDTH) if on_cpu else Shape(256, 4)
    if on_cpu and name == "copy":
        shape = Shape(64, 4, CPU_VECTOR_WIDTH)
    return backend.compile_tool("limits", name, precision, shape)


def _timer(
    stack: contextlib.ExitStack, backend: Backend, kernel: Kernel, precision: str, tiles: int
) -> Callable[[Sequence[np.generic], float | None], float]:
    """Times the kernel on two fresh buffers, and checks that it turned zeros into the value expected."""
    dtype = np.dtype(PRECISIONS[precision])
    source, target = (
        stack.enter_context(contextlib.closing(backend.allocate(dtype, tiles * kernel.tile))) for _ in "st"
    )
    source.fill(0)

    def time(scalars: Sequence[np.generic], expected: float | None) -> float:
        target.fill(0xFF)
        seconds = []
        for _ in range(1 + _SAMPLES):
            report_progress("measuring the device's limits", 1)
            seconds.append(stopwatch_for(backend).time(lambda: kernel.launch(tiles, [*scalars, source, target])))
        if expected is not None:
            target.download()
            if not target.host.min() == target.host.max() == expected:
                raise DeviceError("A kernel that measures the device's limits gave a wrong answer.")
        return statistics.median(seconds[1:])

    return time


def _copy_bytes_s(backend: Backend, kernel: Kernel) -> float:
    device = backend.device
    rooms = (device.max_buffer_bytes, (backend.free_memory_bytes() or 0) // 4, available_memory_bytes() // 8)
    size = min(_COPY_BYTES.get(device.type, 2**27), *filter(None, rooms))
    tiles = max(1, size // (4 * kernel.tile))
    with contextlib.ExitStack() as stack:
        return 2 * 4 * tiles * kernel.tile / _timer(stack, backend, kernel, "fp32", tiles)((), 0)


def _peak_flops(backend: Backend, kernel: Kernel, precision: str) -> float:
    device, real = backend.device, np.dtype(PRECISIONS[precision]).type
    tiles = 32 * (backend.threads or device.compute_units)
    tiles = max(1, min(tiles, (device.max_buffer_bytes or 2**40) // (8 * kernel.tile)))
    with contextlib.ExitStack() as stack:
        time = _timer(stack, backend, kernel, precision, tiles)
        factors = (real(_FACTOR), real(_ADDEND))
        rounds = min(max(8, int(8 * _LAUNCH_S / time((np.uint32(8), *factors), None))), _MOST_ROUNDS)
        seconds = time((np.uint32(rounds), *factors), _STEPS_PER_ROUND * rounds)
    return 2 * _STEPS_PER_ROUND * rounds * tiles * kernel.tile / seconds


@functools.cache
def limits_of(backend: Backend) -> dict[str, float]:
    """Empty for a simulator, and for a backend that compiles nothing."""
    if backend.device.type == "simulator" or not (copy := _kernel(backend, "copy", "fp32")):
        return {}
    limits = {"copy_bytes_s": _copy_bytes_s(backend, copy)}
    for precision in backend.device.precisions:
        if kernel := _kernel(backend, "multiply_add", precision):
            limits[f"{precision}_flop_s"] = _peak_flops(backend, kernel, precision)
    return limits
