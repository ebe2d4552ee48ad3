"""Keeping ROCm's builds between runs. PoCL stands in for its compiler."""

import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

from finbench.backends import binary_cache
from finbench.backends.opencl import binaries
from finbench.backends.opencl.probe import find_handle

SOURCE = "__kernel void store(__global int *value) { *value = VALUE; }"


@pytest.fixture
def build(pocl, monkeypatch, tmp_path):
    """Gives what a program stores, and whether it was compiled from its source."""
    monkeypatch.setattr(binary_cache, "platformdirs", SimpleNamespace(user_cache_dir=lambda name: tmp_path))
    monkeypatch.delenv("PYOPENCL_NO_CACHE", raising=False)
    queue, program, made_from = cl.CommandQueue(cl.Context([find_handle(pocl)])), cl.Program.__init__, []

    def noting(self, context, first, *more):
        made_from.append(first)
        program(self, context, first, *more)

    monkeypatch.setattr(cl.Program, "__init__", noting)

    def run(value=1, source=SOURCE, options=(), **fields):
        device = dataclasses.replace(pocl, **{"runtime": "rocm", **fields})
        built = binaries.build_program(queue.context, device, source, [f"-DVALUE={value}", *options])
        buffer, stored = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4), np.zeros(1, np.int32)
        kernel = cl.Kernel(built, "store")
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
        cl.enqueue_copy(queue, stored, buffer)
        return stored[0], made_from[-1] == source

    return run


def kept():
    return list(Path().glob("opencl-binaries/*"))


def test_a_build_is_reused_until_anything_that_shapes_it_changes(build, monkeypatch):
    assert [build(), build()] == [(1, True), (1, False)]
    assert build(2) == (2, True)
    assert build(source=SOURCE.replace("VALUE", "-VALUE")) == (-1, True)
    assert build(driver="newer") == build(name="another card") == (1, True)
    monkeypatch.setenv("AMD_OCL_BUILD_OPTIONS_APPEND", "-O0")
    assert build() == (1, True)


def test_a_damaged_binary_is_built_again(build):
    build()
    (file,) = kept()
    file.write_bytes(file.read_bytes()[:-100])
    assert [build(), build()] == [(1, True), (1, False)]


def test_nothing_is_kept_of_an_included_file_for_another_driver_or_against_the_users_wish(build, monkeypatch):
    Path("own.h").write_text("\n")
    build(source=f'#include "own.h"\n{SOURCE}', options=[f"-I{Path.cwd()}"])
    build(runtime="pocl")
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    build()
    assert kept() == []


def test_a_cache_that_cannot_be_written_stops_nothing(build):
    Path("opencl-binaries").write_text("")
    assert [build(), build()] == [(1, True), (1, True)]


def test_the_oldest_binaries_make_way(build, monkeypatch):
    monkeypatch.setattr(binary_cache, "MOST_KEPT", 2)
    for value in (1, 2, 3):
        build(value)
    assert (len(kept()), build(3), build(1)) == (2, (3, False), (1, True))
