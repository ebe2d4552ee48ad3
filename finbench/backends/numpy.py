"""NumPy: the float64 reference itself, on one thread, as a baseline."""

import functools
from typing import Any

import numpy as np
import scipy

from finbench.backends.base import Backend, Build, Kernel
from finbench.backends.host import HostBackend, HostKernel, package_hash, store_moments
from finbench.benchmarks.base import Problem, Shape
from finbench.hardware.device import Device

# The length of each call of the reference: enough to hide Python's overhead, and little enough to stay in the cache.
_BLOCK_S = 0.01


def _run_reference(problem: Problem, tile: int, first: np.uint64, count: np.uint32, *arguments: Any) -> None:
    benchmark = problem.benchmark
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    columns = {column.name: array for column, array in zip(benchmark.inputs + benchmark.outputs, arrays, strict=False)}
    for start in range(0, int(count), tile):
        block = slice(start, min(start + tile, int(count)))
        indices = np.arange(int(first) + block.start, int(first) + block.stop)
        outputs = benchmark.reference(problem, indices, {c.name: columns[c.name][block] for c in benchmark.inputs})
        for column in benchmark.outputs:
            columns[column.name][block] = outputs[column.name]
    if benchmark.estimator:
        store_moments(columns[benchmark.estimator.column][: int(count)], tile, arrays[-1])


class NumpyBackend(HostBackend):
    def compile(self, problem: Problem, edited_text: str | None, shape: Shape | None = None) -> Kernel:
        tile = max(1, int(_BLOCK_S / problem.benchmark.reference_s_per_item(problem.params)))
        build = Build(package_hash("finbench.reference"), f"NumPy {np.__version__}, SciPy {scipy.__version__}")
        return HostKernel(build, tile, functools.partial(_run_reference, problem, tile))


def open_device(device: Device, threads: int | None) -> Backend:
    return NumpyBackend(device, threads=1)
