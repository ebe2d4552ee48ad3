"""Numba: every core, and SIMD on each."""

import functools
import importlib
import os
import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

from finbench.backends.base import Argument, Backend, Build, Kernel, Pending
from finbench.backends.host import HostBackend, HostKernel, package_hash
from finbench.backends.source import text_hash
from finbench.benchmarks.base import Problem, Shape
from finbench.errors import NoDeviceError
from finbench.hardware.compiler_settings import compiler_settings
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.kernels.numba.primitives import OPTIONS

_PACKAGE = "finbench.kernels.numba"


@dataclass(frozen=True)
class NumbaKernel(HostKernel):
    # None for a kernel that runs on the caller's own thread.
    threads: int | None
    variant: tuple[np.uint32, ...]

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        if self.threads:
            # A thread with no tile would only be woken and waited for.
            numba.set_num_threads(min(self.threads, tiles))
        return super().launch(tiles, [*arguments, *self.variant])


class _Compiled:
    """A kernel, compiled at its first call and cached on disk. A full disk or a damaged cache costs only the time."""

    def __init__(self, function: Callable[..., None], build: Build, parallel: bool) -> None:
        self._compile = functools.partial(numba.njit, function, parallel=parallel, **OPTIONS)
        chosen = numba.config.CACHE_DIR
        # Numba's own key has neither its settings nor the files that a kernel calls, so the folder is named for them.
        # A program can change a setting with no variable, so these are the values in force.
        in_force = {f"NUMBA_{name}": repr(value) for name, value in vars(numba.config).items() if name.isupper()}
        key = text_hash(repr((build, compiler_settings("numba", None, in_force))))
        self._folder = Path(chosen or platformdirs.user_cache_dir("finbench"), f"numba-{key}")
        numba.config.CACHE_DIR = str(self._folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._dispatcher = self._compile(cache=os.access(self._folder, os.W_OK))
        except (OSError, RuntimeError):
            self._dispatcher = self._compile()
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
def _kernel(file: str, name: str, parallel: bool = True) -> tuple[Build, int, _Compiled]:
    module = importlib.import_module(f"{_PACKAGE}.{file}")
    compiler = f"Numba {numba.__version__}, llvmlite {llvmlite.__version__}"
    options = (f"parallel={parallel}", *(f"{key}={value}" for key, value in OPTIONS.items()))
    # Numba's own reading has the variables, and the settings in any .numba_config.yaml too.
    settings = compiler_settings("numba", None, numba.config._env_reloader.old_environ)
    build = Build(package_hash(_PACKAGE), compiler, options, settings=settings)
    return build, module.TILE, _Compiled(getattr(module, name), build, parallel)


class NumbaBackend(HostBackend):
    """With `threads` None it starts no pool of threads, and so is safe in a process that may fork."""

    def compile(self, problem: Problem, edited_text: str | None, shape: Shape | None = None) -> Kernel:
        variant = tuple(map(np.uint32, problem.benchmark.variant(problem.params).values()))
        name = problem.benchmark.kernel_name
        return NumbaKernel(*_kernel(name, name, bool(self.threads)), self.threads, variant)

    def compile_tool(self, file: str, name: str, precision: str, shape: Shape) -> Kernel:
        return NumbaKernel(*_kernel(file, name), self.threads or 1, ())


def open_device(device: Device, threads: int | None) -> Backend:
    most = numba.config.NUMBA_NUM_THREADS
    if threads and threads > most:
        raise NoDeviceError(f"Numba can't use {threads} threads, because NUMBA_NUM_THREADS is {most}.")
    return NumbaBackend(device, threads or min(most, usable_cores()))
