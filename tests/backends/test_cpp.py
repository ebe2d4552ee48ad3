"""What the backends of C++ do before anything is compiled. None of this needs a compiler."""

import dataclasses
import sys
from pathlib import Path

import pytest

import finbench
from finbench.backends import BACKENDS, CPP_BACKENDS
from finbench.backends.cpp import MODELS
from finbench.backends.cpp.compiler import changes_the_code, compile_flags, find_compiler
from finbench.backends.source import default_shape, text_implementation
from finbench.errors import InputError
from finbench.hardware.device import Compiler
from finbench.jobs.case import Case
from finbench.jobs.planning.edited_kernel import parse_edited_kernel
from finbench.records.privacy import public_command
from support import BENCHMARKS, cli, edited, gpu, problem

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in compilers are shell scripts")


def stand_in(script):
    (path := Path("compiler").absolute()).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("backend", "advice"), [("openmp", "apt install g++"), ("sycl", "dpcpp_linux-64"), ("hip", "ROCm")]
)
def test_a_missing_compiler_is_exit_3_with_how_to_get_one(backend, advice):
    result = cli(f"run black-scholes --backend {backend}", env={"PATH": "/nowhere", "ROCM_PATH": "/nowhere"})
    assert (result.returncode, "needs a C++ compiler" in result.words, advice in result.words) == (3, True, True)


def test_a_named_compiler_that_is_missing_is_never_replaced_by_another():
    with pytest.raises(finbench.NoDeviceError, match="--compiler names g\\+\\+-99, which isn't a program here"):
        finbench.run("black-scholes", backend="openmp", compiler="g++-99 -O2")


def test_a_compiler_that_fails_shows_its_log():
    compiler = stand_in('echo "clang version 17.0.1"; echo "fatal: omp.h not found"; exit 1')
    result = cli("run black-scholes --backend openmp --compiler", compiler)
    assert result.returncode == 3
    assert "did not compile with Clang 17.0.1" in result.words
    assert "fatal: omp.h not found" in result.words


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"compiler": "g++"}, "--compiler is for the backends openmp, sycl, hip"),
        ({"compiler": "g++", "backend": "all"}, "--compiler is for the backends"),
        ({"compiler": " ", "backend": "openmp"}, "--compiler is empty"),
        ({"compiler": "g++ '-O2", "backend": "openmp"}, "Can't read --compiler"),
        ({"compiler": "ccache g++", "backend": "openmp"}, "Put a wrapper in a script"),
        ({"compiler": "g++", "ports": "libmine.so"}, "--compiler is for the backends"),
        ({"compiler": ["g++"], "backend": "openmp"}, "--compiler must be text"),
        ({"compiler": "g++ -DFP64=1", "backend": "openmp"}, "--compiler can't set FP64"),
    ],
)
def test_a_compiler_that_has_no_use_or_cannot_be_read_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        finbench.run("black-scholes", **options)


@pytest.mark.parametrize(
    ("printed", "known_as"),
    [
        ("g++ (Debian 12.2.0-14+deb12u1) 12.2.0\nCopyright (C) 2022 Free Software Foundation, Inc.", "GCC 12.2.0"),
        ("g++ (GCC) 14.2.1 20240912 (Red Hat 14.2.1-3)\nCopyright (C) 2024 Free Software Foundation", "GCC 14.2.1"),
        ("Apple clang version 16.0.0 (clang-1600.0.26.4)", "Clang 16.0.0"),
        ("HIP version: 6.3.42134\nAMD clang version 18.0.0git", "AMD Clang 18.0.0"),
        ("Intel(R) oneAPI DPC++/C++ Compiler 2025.3.2 (2025.3.2.20260112)", "Intel 2025.3.2"),
        ("Cuda compilation tools, release 13.0, V13.0.88", "nvcc 13.0.88"),
        ("Something else 4.2", "compiler 4.2"),
    ],
)
def test_a_compiler_is_known_by_what_it_prints(printed, known_as):
    assert str(find_compiler(MODELS["openmp"], stand_in(f"echo '{printed}'"))) == known_as


def test_the_users_flags_come_last_and_intels_compiler_keeps_the_order_of_sums():
    flags = compile_flags(MODELS["sycl"], Compiler("icpx", ("-O1",), "Intel", "2025"), None)
    assert (flags[-1], "-fp-model=precise" in flags, "-fsycl" in flags) == ("-O1", True, True)


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        *((each, False) for each in ("-O2 -mavx2", "-fno-fast-math", "-fsycl-targets=spir64", "--include-path=a")),
        *((each, True) for each in ("-ffast-math", "-Ofast", "-DX", "-Wp,-DX", "-include a.h", "--use_fast_math")),
        *((each, False) for each in ("-I/opt/a/-Dir", "-fp-model precise", "--ftz=false", "-fno-approx-func")),
        *((each, True) for each in ("-ffp-model=aggressive", "-fp-model fast", "-fast", "--prec-div=false", "-mrecip")),
    ],
)
def test_flags_that_can_change_what_is_computed_bring_the_checks_on_outside_code(flags, changes):
    device = gpu("hip:0", compiler=Compiler("hipcc", tuple(flags.split()), "Clang", "19"))
    assert (changes_the_code(flags), Case(problem("bonds"), device).is_built_in) == (changes, not changes)


@pytest.mark.parametrize(("precision", "width"), [("fp32", 8), ("fp64", 4)])
def test_vectors_are_no_wider_than_the_compiler_handles_well(precision, width):
    text, cpu = text_implementation(BENCHMARKS["greeks"], "openmp"), gpu("openmp", type="cpu")
    assert default_shape(text, precision, cpu).vector_width == 16
    assert default_shape(text, precision, dataclasses.replace(cpu, max_vector_bytes=32)).vector_width == width


def test_sycl_is_given_each_local_arrays_type_name_and_length():
    rewritten = BACKENDS["sycl"].rewrite("    LOCAL_ARRAY unsigned int a[LESSER(N, 2) + 1], b[1];\n    x[0] = 1;")
    assert (
        rewritten
        == "    LOCAL_ARRAY(unsigned int, a, LESSER(N, 2) + 1); LOCAL_ARRAY(unsigned int, b, 1);\n    x[0] = 1;"
    )


@pytest.mark.parametrize("backend", [*CPP_BACKENDS, "cuda", "opencl"])
def test_a_kernel_file_tells_its_own_backend(backend):
    assert parse_edited_kernel(edited("cva", backend), "mine", BENCHMARKS["cva"], None).backend == backend


@pytest.mark.parametrize("path", ["/home/alice/llvm/bin/clang++", "secret/bin/clang++", "'/opt/my secret/clang++'"])
def test_a_record_has_no_folder_from_a_compilers_command(path):
    command = public_command(["finbench", "run", "--compiler", f"{path} -O2 -I/secret/include"])
    assert command[-1] == "clang++ -O2 -I.../include"
