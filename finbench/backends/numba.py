"""Numba: every core, and SIMD on each."""

import contextlib
import functools
import importlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import llvmlite
import numba
import platformdirs

from finbench.backends.base import Argument, Backend, Build, Kernel, Pending
from finbench.backends.host import HostBackend, HostKernel, package_hash
from finbench.benchmarks.base import Problem
from finbench.errors import NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.kernels.numba.primitives import OPTIONS

_PACKAGE = "finbench.kernels.numba"


@dataclass(frozen=True)
class NumbaKernel(HostKernel):
    threads: int

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        numba.set_num_threads(self.threads)
        return super().launch(tiles, arguments)


def _enable_cache(dispatcher: Any, source_hash: str) -> None:
    """Numba notices an edit only in the kernel's own file, so the folder is named for all the files it calls."""
    chosen = numba.config.CACHE_DIR
    root = chosen or platformdirs.user_cache_dir("finbench")
    numba.config.CACHE_DIR = f"{root}{os.sep}numba-{source_hash}"
    try:
        with contextlib.suppress(RuntimeError):  # nowhere to write
            dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = chosen


@functools.cache
def _parallel_kernel(name: str) -> tuple[Build, int, Any]:
    module = importlib.import_module(f"{_PACKAGE}.{name}")
    source_hash = package_hash(_PACKAGE)
    dispatcher = numba.njit(parallel=True, **OPTIONS)(getattr(module, name))
    _enable_cache(dispatcher, source_hash)
    options = ("parallel=True", *(f"{key}={value}" for key, value in OPTIONS.items()))
    return (
        Build(source_hash, f"Numba {numba.__version__}, llvmlite {llvmlite.__version__}", options),
        module.TILE,
        dispatcher,
    )


class NumbaBackend(HostBackend):
    def compile(self, problem: Problem, edited_text: str | None) -> Kernel:
        return NumbaKernel(*_parallel_kernel(problem.benchmark.kernel_name), self.threads)


def open_device(device: Device, threads: int | None) -> Backend:
    most = numba.config.NUMBA_NUM_THREADS
    if threads and threads > most:
        raise NoDeviceError(f"Numba can't use {threads} threads, because NUMBA_NUM_THREADS is {most}.")
    return NumbaBackend(device, threads or min(most, usable_cores()))
