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
    """kernels/FILE.h and kernels/numba/FILE.py as implementations, which both get `shared`; then any `on_arrays`."""
    text = KernelText(
        source=KERNELS / f"{file}.h",
        gpu_shape=gpu_shape,
        gpu_shape_for=gpu_shape_for,
        cpu_shape=cpu_shape,
        gpu_tunable=gpu_tunable,
        cpu_tunable=cpu_tunable,
        **shared,
    )
    numba = NumbaKernels(source=f"finbench.kernels.numba.{file}", **shared)
    return (text, numba, on_arrays) if on_arrays else (text, numba)


def by_precision(problem: Problem, fp32: float, fp64: float) -> float:
    """The count of operations for the problem's precision. fp64 has longer polynomials."""
    return fp32 if problem.precision == "fp32" else fp64
