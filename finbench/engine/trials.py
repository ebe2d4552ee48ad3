"""Trying one feature on a device, with the kernels of a trial. This opens the device, so it belongs in a child.

Each thread returns the worst of its share of a function's arguments, which the host judges in extended precision.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from finbench.backends import open_device
from finbench.backends.context import Call, Context, Kernels
from finbench.backends.program import wall_time
from finbench.backends.source import assemble, expand
from finbench.backends.text import TextContext
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Feature
from finbench.kernels import KERNELS
from finbench.spec import PRECISIONS, Array, Shape

_THREADS = 2**16
# A range's numbers are all tried if that takes no longer than this. Otherwise they are tried at even intervals.
_SECONDS_PER_RANGE = 0.25
_FIRST_SAMPLE, _LARGEST_SAMPLE = 2**20, 2**32
# A matrix product is checked at each of these depths, and timed at the last, by turns with the plain form.
_PRODUCT_SHAPE = Shape(work_group_size=256, items_per_thread=128, shared_items=1, own={"sums": 64})
_DEPTHS, _TURNS, _LEAST_GAIN = (16, 256), 4, 1.1
# It is timed on the most work-groups, unless fewer already take 50 ms over their 128 columns. On so slow a GPU, the
# most could outlast a display's watchdog.
_PRODUCT_GROUPS, _LONG_COLUMN_S = (128, 1024, 8192), 0.05 / 128


class Result(NamedTuple):
    passed: bool
    # What was found, as words that can follow the feature's name.
    finding: str


class _Function(NamedTuple):
    name: str
    exact: Callable[[Array], Array]
    # The arguments. Each range keeps to one sign, and starts at its end nearer to 0.
    ranges: Sequence[tuple[float, float]]
    # The error is relative to the value, or to this if the value is smaller.
    least: float
    # In machine epsilons. The benchmarks' tolerances allow for this much.
    allowed: float


def _functions(feature: Feature) -> Sequence[_Function]:
    limits = np.finfo(PRECISIONS[feature.precision])
    tiny, largest, epsilon = float(limits.tiny), float(limits.max), float(limits.eps)
    both_ways, positive = [(0.0, math.pi), (-0.0, -math.pi)], (tiny, largest)
    invertible = [(tiny, 0.5 / tiny), (-tiny, -0.5 / tiny)]
    # In fp64 these are finbench's own functions, which add their roundings. Only fp32's root is given 0.
    allowed, zero = (2, [(0.0, 0.0)]) if feature.precision == "fp32" else (3, [])
    return {
        "exp2": [_Function("exp2", np.exp2, [(0.0, 127), (-0.0, -math.inf)], tiny / epsilon, 2)],
        "log2": [_Function("log2", np.log2, [positive], 1, 3)],
        "sincos": [_Function("sine", np.sin, both_ways, 1, 4), _Function("cosine", np.cos, both_ways, 1, 4)],
        "roots": [
            _Function("reciprocal", np.reciprocal, invertible, tiny, allowed),
            _Function("inverse root", lambda x: 1 / np.sqrt(x), [positive], tiny, allowed),
            _Function("root", np.sqrt, [positive, *zero], tiny, allowed),
        ],
    }[feature.name]


def _launch(
    context: Context, kernels: Kernels, kernel: str, groups: int, arguments: Sequence[np.generic], *arrays: Array
) -> float:
    """Run a kernel whose last arguments are the arrays, the last of which gets its results.

    Returns its seconds by the wall clock, since some drivers' events count in other units.
    """
    stream = context.streams[0]
    with contextlib.ExitStack() as stack:
        buffers = [stack.enter_context(contextlib.closing(context.allocate(a.dtype, a.shape))) for a in arrays]
        for buffer, array in zip(buffers, arrays, strict=True):
            stream.upload(buffer, array)
        span = stream.prepare(kernels, [Call(kernel, groups, [*arguments, *buffers])])
        stream.finish()
        seconds, _ = wall_time(span)
        stream.download(buffers[-1], arrays[-1])
        stream.finish()
    return seconds


def _worst_error(
    context: Context, kernels: Kernels, function: _Function, ends: Array, sample: int
) -> tuple[float, float, float]:
    """Try about `sample` numbers between two ends.

    Returns the worst error in epsilons, its argument, and the seconds.
    """
    first, last = map(int, ends.view(f"u{ends.itemsize}"))
    stride = math.ceil((last - first) / sample) | 1
    found = np.full((2, _THREADS), np.nan, ends.dtype)
    arguments: list[np.generic] = [
        *map(np.uint64, (first, last, stride)),
        np.uint32(_THREADS),
        ends.dtype.type(function.least),
    ]
    kernel = f"try_{function.name.replace(' ', '_')}"
    seconds = _launch(context, kernels, kernel, _THREADS // kernels.tile, arguments, found)
    with np.errstate(all="ignore"):
        x, y = found[:, : last - first + 1].astype(np.longdouble)
        exact = function.exact(x)
        errors = abs(y - exact) / np.maximum(abs(exact), function.least) / np.finfo(ends.dtype).eps
    errors[np.isnan(errors)] = np.inf
    return float(errors.max()), float(x[errors.argmax()]), seconds


def _try_accuracy(context: Context, feature: Feature, kernels: Kernels) -> Result:
    worst = 0.0
    for function in _functions(feature):
        for ends in np.array(function.ranges, PRECISIONS[feature.precision]):
            error, x, seconds = _worst_error(context, kernels, function, ends, _FIRST_SAMPLE)
            sample = min(int(_FIRST_SAMPLE * _SECONDS_PER_RANGE / max(seconds, 1e-6)), _LARGEST_SAMPLE)
            if error <= function.allowed and sample > _FIRST_SAMPLE:
                error, x, _ = _worst_error(context, kernels, function, ends, sample)
            if error > function.allowed:
                return Result(
                    False, f"the {function.name} of {x:.9g} is {error:.3g} ε out, and {function.allowed} is allowed"
                )
            worst = max(worst, error)
    return Result(True, f"within {worst:.1f} ε")


def _try_known_answers(context: Context, feature: Feature, kernels: Kernels) -> Result:
    width, generator = kernels.tile, np.random.default_rng(0)
    given: Array
    if feature.name == "shuffle":
        given = generator.normal(size=(width, width)).astype(PRECISIONS[feature.precision])
        wanted = np.array([np.roll(row, places) for places, row in enumerate(given)])
    elif feature.name == "maximum":
        pairs = (width * width, 2)
        given = np.ldexp(generator.normal(size=pairs), generator.integers(-1000, 1000, pairs))
        wanted = np.maximum(given, given[:, ::-1])
    else:
        given = generator.integers(2**32, size=(width * width, 2), dtype=np.uint32)
        wanted = given.prod(axis=1, dtype=np.uint64).astype("<u8").view("<u4").reshape(given.shape)
    found = np.zeros_like(given)
    _launch(context, kernels, f"try_{feature.name}", width, [], given, found)
    if wrong := np.count_nonzero(found != wanted):
        return Result(False, f"{wrong:,} of {found.size:,} answers are wrong, in work-groups of {width}")
    return Result(True, "exact")


def _compile(context: Context, precision: str, features: Sequence[Feature]) -> Kernels:
    assert isinstance(context, TextContext)
    shape = Shape(context.device.wave_size, 1)
    text = assemble(expand(KERNELS / "trials.h"), context.language, precision, shape)
    return context.compile_text(text, lambda _: {"try_nothing"}, shape, features=features)


def _compile_product(context: Context, precision: str, features: Sequence[Feature]) -> Kernels:
    assert isinstance(context, TextContext)
    text = assemble(expand(KERNELS / "matrix_trial.h"), context.language, precision, _PRODUCT_SHAPE)
    return context.compile_text(text, lambda _: {"try_matrix"}, _PRODUCT_SHAPE, features=features)


def _multiply(context: Context, kernels: Kernels, precision: str, depth: int, groups: int) -> tuple[float, float]:
    """A matrix product's worst error, in epsilons of its terms' size; and its seconds for each column."""
    shape = kernels.build.shape or _PRODUCT_SHAPE
    widths = shape.tile, shape.own["sums"] * shape.work_group_size // shape.tile
    generator, dtype = np.random.default_rng(0), PRECISIONS[precision]
    tile, panel = (generator.normal(size=(depth, width)).astype(dtype) for width in widths)
    found = np.full(widths[::-1], np.nan, dtype)
    arguments = [np.uint32(depth), np.uint32(groups - 1)]
    seconds = _launch(context, kernels, "try_matrix", groups, arguments, tile, panel, found)
    exact = panel.T.astype(np.longdouble) @ tile
    errors = abs(found - exact) / (np.sqrt(panel.T**2 @ tile**2) + abs(exact)) / np.finfo(dtype).eps
    return float(np.nan_to_num(errors, nan=np.inf).max()), seconds / widths[1]


def _try_matrix(context: Context, feature: Feature, kernels: Kernels) -> Result:
    """On many GPUs the matrix unit is no faster in these precisions, so it must be faster here as well as right."""
    for depth in _DEPTHS:
        error, allowed = _multiply(context, kernels, feature.precision, depth, 1)[0], 2 * math.sqrt(depth) + 8
        if error > allowed:
            return Result(False, f"a sum of {depth} products is {error:.3g} ε out, and {allowed:.3g} is allowed")
    both = _compile_product(context, feature.precision, []), kernels
    for groups in _PRODUCT_GROUPS:
        turns = [[_multiply(context, k, feature.precision, depth, groups)[1] for k in both] for _ in range(_TURNS)]
        plain, own = np.min(turns, axis=0)
        if plain > _LONG_COLUMN_S:
            break
    speed = f"{plain / own:.1f} times as fast as the plain form"
    if plain < _LEAST_GAIN * own:
        return Result(False, f"it is only {speed}")
    return Result(True, f"within {error:.1f} ε, and {speed}")


def run_trial(device: Device, feature: Feature) -> Result:
    context, compile = open_device(device), _compile_product if feature.name == "matrix" else _compile
    try:
        kernels = compile(context, feature.precision, [feature])
    except DeviceError:
        # Unless the text compiles without it, the feature isn't to blame.
        compile(context, feature.precision, [])
        return Result(False, "it doesn't compile")
    if feature.name == "matrix":
        return _try_matrix(context, feature, kernels)
    has_known_answers = feature.name in ("maximum", "shuffle", "wide_product")
    return (_try_known_answers if has_known_answers else _try_accuracy)(context, feature, kernels)


def run_plain_kernel(device: Device) -> None:
    """Raises DeviceError unless the device can run a kernel that has no features."""
    context, found = open_device(device), np.zeros(device.wave_size, np.uint32)
    kernels = _compile(context, "fp32", [])
    _launch(context, kernels, "try_nothing", len(found) // kernels.tile, [], found)
    if not np.array_equal(found, range(len(found))):
        raise DeviceError(f"{device.id} gives wrong answers with no features too.")
