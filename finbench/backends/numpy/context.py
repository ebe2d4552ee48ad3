"""Running a benchmark's reference as its kernel."""

import numpy as np
import scipy

from finbench.backends.context import Build, Context, Program
from finbench.backends.function import function_program
from finbench.backends.host import HostContext, package_hash
from finbench.hardware.device import Device
from finbench.spec import Array, Columns, Implementation, Problem, Shape

# The length of each call of the reference: enough to hide Python's overhead, and little enough to stay in the cache.
_BLOCK_S = 0.01


class NumpyContext(HostContext):
    def compile(
        self, problem: Problem, implementation: Implementation, shape: Shape | None = None, text: str | None = None
    ) -> Program:
        benchmark = problem.benchmark

        def compute(indices: Array, inputs: Columns) -> tuple[Columns, None]:
            return benchmark.reference(problem, indices, inputs), None

        tile = max(1, int(_BLOCK_S / benchmark.reference_s_per_item(problem.params)))
        build = Build(package_hash("finbench.reference"), f"NumPy {np.__version__}, SciPy {scipy.__version__}")
        return function_program(problem, build, compute, tile, in_tiles=benchmark.splittable)


def open_device(device: Device, threads: int | None) -> Context:
    return NumpyContext(device, threads=1)
