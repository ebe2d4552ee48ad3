"""Running a benchmark's reference as its kernel, or a plugin's function on NumPy's arrays."""

import dataclasses
import functools
import time

import numpy as np
import scipy

from finbench.backends.blas import one_blas_thread
from finbench.backends.context import Adapters, Context
from finbench.backends.function import FunctionProgram
from finbench.backends.host import HostContext
from finbench.backends.libraries.on_numpy import Numpy
from finbench.backends.numpy.reference import Reference
from finbench.backends.program import Build
from finbench.backends.python_code import hash_of, package_hash
from finbench.hardware.device import Device
from finbench.spec import Array, ArrayFunction, Columns, Implementation, Launch, Problem
from finbench.spec.draws import own_seed

# The length of each call of the reference: enough to hide Python's overhead, and little enough to stay in the cache.
_BLOCK_S = 0.01
_COMPILER = f"NumPy {np.__version__}, SciPy {scipy.__version__}"


class _OnOneThread(FunctionProgram):
    def _run(self, launch: Launch, arrays: Columns) -> float:
        with one_blas_thread():
            return super()._run(launch, arrays)


class _ReferenceProgram(_OnOneThread):
    def __init__(self, problem: Problem, implementation: Implementation) -> None:
        item_s = max(problem.benchmark.reference_s_per_item(problem.params), 1e-9)
        block = max(1, int(_BLOCK_S / item_s)) if problem.benchmark.splittable else None
        super().__init__(problem, implementation, Build(package_hash("finbench.reference"), _COMPILER), block)

    def _compute(self, problem: Problem, indices: Array, inputs: Columns) -> tuple[Columns, None]:
        return problem.benchmark.reference(problem, indices, inputs), None


class _ArrayProgram(_OnOneThread):
    compiles_in_first_launch = False

    def __init__(self, problem: Problem, implementation: ArrayFunction) -> None:
        super().__init__(problem, implementation, Build(hash_of(implementation.make), _COMPILER))
        self._library = Numpy()
        make = functools.partial(implementation.make, self._library, dataclasses.replace(problem, seed=0))
        self._function_for = functools.lru_cache(1)(make)

    def _compute(self, problem: Problem, indices: Array, inputs: Columns) -> tuple[Columns, float]:
        function = self._function_for(len(indices))
        tables = {name: values.copy() for name, values in problem.tables.items()}
        self._library.reseed(own_seed(problem.seed, int(indices[0])))
        start = time.perf_counter()
        return function(**tables, **inputs), time.perf_counter() - start


class NumpyContext(HostContext):
    def _adapters(self) -> Adapters:
        return {Reference: _ReferenceProgram, ArrayFunction: _ArrayProgram, **super()._adapters()}


def open_device(device: Device, threads: int | None) -> Context:
    return NumpyContext(device, threads=1)
