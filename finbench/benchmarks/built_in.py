"""What the built-in benchmarks' declarations share."""

from collections.abc import Callable, Mapping
from typing import Any

from finbench.kernels import KERNELS
from finbench.spec import ArrayFunction, Implementation, KernelText, NumbaKernels, Problem, Shape

_NOTHING: Mapping[str, tuple[int, ...]] = {}


def text_and_numba(
    file: str,
    gpu_shape: Shape,
    cpu_shape: Shape,
    gpu_tunable: Mapping[str, tuple[int, ...]] = _NOTHING,
    cpu_tunable: Mapping[str, tuple[int, ...]] = _NOTHING,
    on_arrays: ArrayFunction | None = None,
    gpu_shape_for: Callable[[str, int], Shape] | None = None,
    **shared: Any,
) -> tuple[Implementation, ...]:
    """kernels/FILE.h and kernels/numba/FILE.py, which share their steps, scratch and variant; and `on_arrays`."""
    text = KernelText(
        source=KERNELS / f"{file}.h",
        gpu_shape=gpu_shape,
        gpu_shape_for=gpu_shape_for,
        cpu_shape=cpu_shape,
        gpu_tunable=gpu_tunable,
        cpu_tunable=cpu_tunable,
        **shared,
    )
    return text, NumbaKernels(source=f"finbench.kernels.numba.{file}", **shared), *filter(None, [on_arrays])


def by_precision(problem: Problem, fp32: float, fp64: float) -> float:
    """For counts of operations, which fp64's longer polynomials raise."""
    return fp32 if problem.precision == "fp32" else fp64
