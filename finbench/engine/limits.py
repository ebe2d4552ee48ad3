"""What a device can do at best: its copy bandwidth, and its peak rate of arithmetic in each precision."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from finbench.backends.context import Call, Context, Kernels
from finbench.backends.program import Work
from finbench.engine.workspace import POISON
from finbench.errors import DeviceError
from finbench.hardware.host import available_memory_bytes
from finbench.isolation.serve import report_progress
from finbench.spec import CPU_VECTOR_WIDTH, PRECISIONS, Problem, Shape

_COPY_BYTES = {"gpu": 2**30, "cpu": 2**27}
_SAMPLES = 5
_LAUNCH_S = 0.005
_STEPS_PER_ROUND = 32
# Each multiply-add then adds exactly 1, so the result counts them.
_FACTOR, _ADDEND = 1, 1
_MOST_ROUNDS = 2**18


def is_worth_measuring(problem: Problem) -> bool:
    """Whether a case is large enough to set beside the limits. A small one measures launch overhead and caches."""
    return 10 * problem.size >= problem.benchmark.default_size


def _kernels(context: Context, name: str, precision: str) -> Kernels | None:
    on_cpu = context.device.type == "cpu"
    shape = Shape(1, 4, CPU_VECTOR_WIDTH) if on_cpu else Shape(256, 4)
    if on_cpu and name == "copy":
        shape = Shape(64, 4, CPU_VECTOR_WIDTH)
    return context.compile_tool("limits", name, precision, shape)


def _timer(
    stack: contextlib.ExitStack, context: Context, kernels: Kernels, kernel: str, precision: str, tiles: int
) -> Callable[[Sequence[np.generic], float | None], float]:
    """Times the kernel on two fresh buffers, and checks that it turned zeros into the value expected."""
    dtype, shape, stream = np.dtype(PRECISIONS[precision]), (tiles * kernels.tile,), context.streams[0]
    source, target = (stack.enter_context(contextlib.closing(context.allocate(dtype, shape))) for _ in range(2))
    stream.fill(source, 0)

    def time(scalars: Sequence[np.generic], expected: float | None) -> float:
        report_progress("measuring the device's limits", 1)
        stream.fill(target, POISON)
        stream.finish()
        span = stream.prepare(kernels, [Call(kernel, tiles, [*scalars, source, target])])
        seconds = [context.stopwatch.time(Work([span])) for _ in range(1 + _SAMPLES)]
        if expected is not None:
            stream.download(target, target.host)
            stream.finish()
            if not target.host.min() == target.host.max() == expected:
                raise DeviceError("A kernel that measures the device's limits gave a wrong answer.")
        return statistics.median(seconds[1:])

    return time


def _copy_bytes_s(context: Context, kernels: Kernels) -> float:
    device = context.device
    rooms = (device.max_buffer_bytes, (context.free_memory_bytes() or 0) // 4, available_memory_bytes() // 8)
    size = min(_COPY_BYTES.get(device.type, 2**27), *filter(None, rooms))
    tiles = max(1, size // (4 * kernels.tile))
    with contextlib.ExitStack() as stack:
        return 2 * 4 * tiles * kernels.tile / _timer(stack, context, kernels, "copy", "fp32", tiles)((), 0)


def _peak_flops(context: Context, kernels: Kernels, precision: str) -> float:
    device, real = context.device, np.dtype(PRECISIONS[precision]).type
    tiles = 32 * (context.threads or device.compute_units)
    tiles = max(1, min(tiles, (device.max_buffer_bytes or 2**40) // (8 * kernels.tile)))
    with contextlib.ExitStack() as stack:
        time = _timer(stack, context, kernels, "multiply_add", precision, tiles)
        factors = (real(_FACTOR), real(_ADDEND))
        rounds = min(max(8, int(8 * _LAUNCH_S / time((np.uint32(8), *factors), None))), _MOST_ROUNDS)
        seconds = time((np.uint32(rounds), *factors), _STEPS_PER_ROUND * rounds)
    return 2 * _STEPS_PER_ROUND * rounds * tiles * kernels.tile / seconds


@functools.cache
def limits_of(context: Context) -> dict[str, float]:
    """The device's limits by name. A simulator has none, nor has a backend that compiles nothing."""
    if context.device.type == "simulator" or not (copy := _kernels(context, "copy", "fp32")):
        return {}
    limits = {"copy_bytes_s": _copy_bytes_s(context, copy)}
    for precision in context.device.precisions:
        if kernels := _kernels(context, "multiply_add", precision):
            limits[f"{precision}_flop_s"] = _peak_flops(context, kernels, precision)
    return limits
