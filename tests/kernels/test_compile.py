"""What can be learnt from compilers alone, with no GPU."""

import importlib
import re

import numba
import numpy as np
import pytest

from finbench.backends import open_backend
from finbench.backends.source import kernel_text
from finbench.benchmarks import BENCHMARKS
from finbench.kernels.numba.primitives import OPTIONS
from support import missing, problem


def nvrtc(text, architecture, kind="cubin"):
    try:
        from cuda import core
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        missing("no NVRTC: install the cuda13 extra")
    return core.Program(text, "c++", core.ProgramOptions(arch=architecture)).compile(kind).code


@pytest.mark.parametrize("name", BENCHMARKS)
def test_nvrtc_compiles_every_kernel(name, precision):
    cubin = nvrtc(kernel_text(BENCHMARKS[name], "cuda", precision), "sm_90")
    assert cubin.startswith(b"\x7fELF")
    assert f".text.{BENCHMARKS[name].kernel_name}".encode() in cubin


@pytest.mark.parametrize("name", BENCHMARKS)
def test_opencl_on_a_cpu_uses_vector_types(pocl, name):
    assert open_backend(pocl).compile(problem(name), None).build.shape.vector_width == 16


def vector_code(module, function, *arguments):
    plain = getattr(importlib.import_module(f"finbench.kernels.numba.{module}"), function)
    compiled = numba.njit(parallel=module == function, **OPTIONS)(getattr(plain, "py_func", plain))
    compiled(*arguments)
    return compiled.inspect_llvm(compiled.signatures[0])


@pytest.mark.parametrize(("real", "word"), [(np.float32, "float"), (np.float64, "double")])
def test_numba_loops_vectorise(real, word):
    # Only the logarithm and the normal distribution divide, so a vector division is the heart of each loop.
    division = re.compile(rf"fdiv [a-z ]*<(vscale x )?\d+ x {word}>")
    ones, words = np.ones(8, real), np.ones(8, np.uint32)
    columns = (np.zeros(8, np.uint8), *(ones.copy() for _ in range(7)))
    assert division.search(vector_code("black_scholes", "black_scholes", np.uint64(0), np.uint32(8), *columns))
    assert division.search(vector_code("monte_carlo", "add_pair", words, words, 2, ones))


def test_numba_philox_vectorises():
    words = [np.ones(8, np.uint32) for _ in range(4)]
    code = vector_code("random", "draw_words", np.uint64(0), np.uint64(0), 0, *words)
    assert re.search(r"mul [a-z ]*<(vscale x )?\d+ x i64>", code)
