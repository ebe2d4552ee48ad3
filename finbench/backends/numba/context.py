"""Compiling and calling Numba kernels."""

import contextlib
import dataclasses
import functools
import importlib
import os
import pickle
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

from finbench.backends.blas import blas_in_use, one_blas_thread
from finbench.backends.context import Adapters, Call, Context, Kernels
from finbench.backends.host import HostContext, HostStream
from finbench.backends.numba import BACKEND
from finbench.backends.numba.vectors import vector_options
from finbench.backends.program import Build, Pending, Program, Span
from finbench.backends.python_code import package_hash
from finbench.backends.routes import OneThreadRoute, Route
from finbench.backends.source import text_hash
from finbench.backends.steps import StepsProgram
from finbench.errors import DeviceError, NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.kernels.numba import OPTIONS
from finbench.modules import file_stamp, import_file
from finbench.spec import Array, NumbaKernels, Problem, Shape

_PACKAGE = "finbench.kernels.numba"


class _Cached:
    """A kernel, compiled at its first call and cached on disk. A full disk or a damaged cache costs only the time."""

    def __init__(self, compile: Callable[..., Callable[..., None]], build: Build) -> None:
        self._compile = compile
        chosen = numba.config.CACHE_DIR
        # Numba's own key has neither its settings nor the files that a kernel calls, so the folder is named for them.
        # A program can change a setting with no variable, so these are the values in force.
        in_force = {f"NUMBA_{name}": repr(value) for name, value in vars(numba.config).items() if name.isupper()}
        key = text_hash(repr((build, BACKEND.compiler_settings(None, in_force))))
        self._folder = Path(chosen or platformdirs.user_cache_dir("finbench"), f"numba-{key}")
        numba.config.CACHE_DIR = str(self._folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._dispatcher = compile(cache=os.access(self._folder, os.W_OK))
        except (OSError, RuntimeError):
            self._dispatcher = compile()
        finally:
            numba.config.CACHE_DIR = chosen

    def __call__(self, *arguments: Any) -> None:
        try:
            self._dispatcher(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            shutil.rmtree(self._folder, ignore_errors=True)
            self._dispatcher = self._compile()
            self._dispatcher(*arguments)


@functools.cache
def _build(module: ModuleType, parallel: bool) -> Build:
    is_ours = module.__name__.startswith(_PACKAGE)
    source_hash = package_hash(_PACKAGE) if is_ours else file_stamp(Path(str(module.__file__)))
    compiler = f"Numba {numba.__version__}, llvmlite {llvmlite.__version__}"
    options = (f"parallel={parallel}", *(f"{key}={value}" for key, value in OPTIONS.items()), *vector_options())
    # Numba's own reading has the variables, and the settings in any .numba_config.yaml too.
    settings = BACKEND.compiler_settings(None, numba.config._env_reloader.old_environ)
    return Build(source_hash, compiler, options, settings=settings)


@functools.cache
def _compiled(module: ModuleType, name: str, parallel: bool) -> Callable[..., None]:
    """A plugin's kernel isn't cached on disk, since there is no telling which files it calls."""
    if not (function := getattr(module, name, None)):
        raise DeviceError(f"{module.__file__} has no function named {name}.")
    plain = getattr(function, "py_func", function)
    # A step with no parallel loop, such as a small solve, would draw a warning, and takes longer to compile.
    has_loop = "prange" in plain.__code__.co_names
    compile = functools.partial(numba.njit, plain, parallel=parallel and has_loop, **OPTIONS)
    return _Cached(compile, _build(module, parallel)) if module.__name__.startswith(_PACKAGE) else compile()


class _OneThreadStream(HostStream):
    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        """A Numba kernel loops over all its items, so its number of work-groups only limits its threads."""
        return super().prepare(kernels, [call._replace(groups=1) for call in calls])


class NumbaContext(HostContext):
    def _kernels(self, source: Path | str, variant: tuple[np.uint32, ...] = (), calls_blas: bool = False) -> Kernels:
        module = import_file(source) if isinstance(source, Path) else importlib.import_module(source)

        def call(function: Callable[..., None], groups: int, *arguments: Any) -> float:
            if self.threads:
                # A thread with no work-group would only be woken and waited for.
                numba.set_num_threads(min(self.threads, groups))
            with one_blas_thread() if calls_blas else contextlib.nullcontext():
                start = time.perf_counter()
                function(*arguments, *variant)
                return time.perf_counter() - start

        parallel = bool(self.threads)
        build, tile = _build(module, parallel), getattr(module, "TILE", 1)
        if calls_blas:
            build = dataclasses.replace(build, blas=blas_in_use())
        return Kernels(build, tile, lambda name: functools.partial(call, _compiled(module, name, parallel)))

    def _adapters(self) -> Adapters:
        return {NumbaKernels: self._steps_program, **super()._adapters()}

    def _steps_program(self, problem: Problem, implementation: NumbaKernels) -> StepsProgram:
        variant = tuple(map(np.uint32, implementation.variant(problem.params).values()))
        kernels = self._kernels(implementation.source, variant, implementation.calls_blas)
        return StepsProgram(kernels, implementation, self.steps_per_span)

    def span_of(self, queue: Callable[[], object], stream: HostStream) -> Span:
        timed = super().span_of(queue, stream)

        def span() -> Pending:
            # An earlier kernel may have left Numba with fewer threads than the case has.
            numba.set_num_threads(self.threads or 1)
            return timed()

        return span

    def routes(self, program: Program) -> Sequence[Route]:
        routes = super().routes(program)
        # A user's launcher chooses its own threads.
        has_choice = (self.threads or 1) > 1 and not program.hands_over_stream
        return [*routes, OneThreadRoute(self, _OneThreadStream())] if has_choice else routes

    def can_borrow(self, array: Array) -> bool:
        return True

    def compile_tool(self, file: str, kernel: str, precision: str, shape: Shape) -> Kernels:
        return self._kernels(f"{_PACKAGE}.{file}")


def open_device(device: Device, threads: int | None) -> Context:
    """With 0 threads Numba's pool is never started, so the process can still fork."""
    most = numba.config.NUMBA_NUM_THREADS
    if threads and threads > most:
        raise NoDeviceError(f"Numba can't use {threads} threads, because NUMBA_NUM_THREADS is {most}.")
    return NumbaContext(device, min(most, usable_cores()) if threads is None else threads)
