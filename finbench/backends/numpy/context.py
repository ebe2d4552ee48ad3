"""Running a benchmark's reference as its kernel, or a plugin's function on NumPy's arrays."""

import dataclasses
import functools
import time

import numpy as np
import scipy

from finbench.backends.context import Build, Context, Program
from finbench.backends.function import Compute, function_program, hash_of
from finbench.backends.host import HostContext, package_hash
from finbench.backends.libraries.on_numpy import Numpy
from finbench.hardware.device import Device
from finbench.spec import Array, ArrayFunction, Columns, Implementation, Problem, Shape
from finbench.spec.draws import own_seed

# The length of each call of the reference: enough to hide Python's overhead, and little enough to stay in the cache.
_BLOCK_S = 0.01
_COMPILER = f"NumPy {np.__version__}, SciPy {scipy.__version__}"


def _array_function(problem: Problem, implementation: ArrayFunction) -> Compute:
    library = Numpy()
    made = functools.lru_cache(1)(functools.partial(implementation.make, library, dataclasses.replace(problem, seed=0)))

    def compute(indices: Array, inputs: Columns) -> tuple[Columns, float]:
        function, tables = made(len(indices)), {name: values.copy() for name, values in problem.tables.items()}
        library.reseed(own_seed(problem.seed, int(indices[0])))
        start = time.perf_counter()
        return function(**tables, **inputs), time.perf_counter() - start

    return compute


class NumpyContext(HostContext):
    def compile(
        self, problem: Problem, implementation: Implementation, shape: Shape | None = None, text: str | None = None
    ) -> Program:
        if isinstance(implementation, ArrayFunction):
            build = Build(hash_of(implementation), _COMPILER)
            return function_program(problem, implementation, build, _array_function(problem, implementation))
        benchmark = problem.benchmark

        def compute(indices: Array, inputs: Columns) -> tuple[Columns, None]:
            return benchmark.reference(problem, indices, inputs), None

        item_s = max(benchmark.reference_s_per_item(problem.params), 1e-9)
        block = max(1, int(_BLOCK_S / item_s)) if benchmark.splittable else None
        build = Build(package_hash("finbench.reference"), _COMPILER)
        return function_program(problem, implementation, build, compute, block)


def open_device(device: Device, threads: int | None) -> Context:
    return NumpyContext(device, threads=1)
