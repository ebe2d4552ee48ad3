"""The kernel texts as OpenMP, SYCL and HIP, through real compilers."""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest

import finbench
from finbench.backends import worker_environment
from finbench.backends.cpp import MODELS
from finbench.backends.cpp.building import build, kernels_source
from finbench.backends.cpp.compiler import find_compiler
from finbench.backends.features import offered_by
from finbench.engine.trials import run_trial
from finbench.hardware.device import STANDARD, Feature
from finbench.hardware.host import usable_cores
from finbench.isolation.child import call_once
from finbench.records.suite import newest_suite
from support import BENCHMARKS, ROOT, cli, edited, gpu, has_cuda_gpu, nvcc, saved_details, small, text_for, tool

pytestmark = pytest.mark.toolchain
QUICK = {"backend": "openmp", "size": 1009}


def passed(run):
    assert [(case.status, case.reason) for case in run.cases] == [("passed", None)] * len(run.cases)
    return run.cases


@pytest.mark.parametrize("name", BENCHMARKS)
@pytest.mark.parametrize(("compiler", "family"), [("g++", "GCC"), ("clang++-15", "Clang")])
def test_every_benchmark_passes_through_openmp(compiler, family, name):
    cases = passed(finbench.run(name, **QUICK, compiler=tool(compiler), precision="fp32,fp64", params=small(name)))
    assert [(case.info.compiler.split()[0], case.kernel_source) for case in cases] == [(family, "builtin")] * 2


@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_benchmark_passes_through_sycl(name):
    (case,) = passed(finbench.run(name, backend="sycl", compiler=tool("icpx"), size=1009, params=small(name)))
    assert (case.info.timer, "-fsycl" in case.info.build_options) == ("device events", True)


@pytest.mark.skipif(usable_cores() < 2, reason="it needs two cores")
def test_openmp_serves_requests_on_all_its_threads_and_on_one():
    (case,) = passed(finbench.run("black-scholes", **QUICK, compiler=tool("g++"), threads=2, latency=True))
    assert list(case.info.requests.tried_s) == ["in place", "in place, on one thread"]


def test_sycl_keeps_two_builds_of_one_kernel_apart():
    params = {"steps": 9, "payoff": "european,asian"}
    european, asian = passed(
        finbench.run("monte-carlo", backend="sycl", compiler=tool("icpx"), size=1009, params=params)
    )
    assert european.estimate != asian.estimate


def test_sycls_local_memory_and_barriers_work_in_a_gpus_shape():
    Path("mine.cpp").write_text(edited("finite-difference", "sycl"))
    params = small("finite-difference")
    (case,) = passed(
        finbench.run("finite-difference", kernel="mine.cpp", compiler=tool("icpx"), size=50, params=params)
    )
    assert case.info.launch_shape["work_group_size"] == 32


def test_sycls_sub_groups_pass_the_trial_of_shuffles():
    device = next(each for each in finbench.devices("sycl", compiler=tool("icpx")) if each.backend == "sycl")
    feature = Feature("shuffle", "fp64", STANDARD)
    earned, finding = call_once(run_trial, device, feature, environment=worker_environment(device))
    assert earned, finding


def assert_has_every_kernel(command, architecture, text):
    library = build(MODELS["hip"], find_compiler(MODELS["hip"], command), kernels_source(text, ()), "It", architecture)
    kernels = re.findall(r"^KERNEL(?:_IN\(.*?\))?\s+(\w+)", text, re.MULTILINE)
    assert [hasattr(library, f"launch_{name}") for name in kernels] == [True] * max(len(kernels), 1)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_benchmark_compiles_and_links_as_hip_with_amds_features(name, precision):
    # This compiler lacks two of AMD's built-in functions, so a GPU would earn the standard ones in their place.
    earned = (dataclasses.replace(f, provider=STANDARD) if f.name in ("exp2", "log2") else f for f in offered_by("amd"))
    device = gpu("hip:0", maker="amd", wavefront_size=64, features=tuple(earned))
    assert_has_every_kernel(tool("hipcc"), "gfx90a", text_for(device, name, precision))


def test_hip_compiles_and_links_through_nvcc():
    device = gpu("hip:0", maker="nvidia", features=tuple(offered_by("nvidia")))
    assert_has_every_kernel(nvcc(), "sm_90", text_for(device, "longstaff-schwartz", "fp64"))


def test_hip_with_no_device_says_so():
    result = cli("run black-scholes --backend hip --compiler", tool("hipcc"), env={"HIP_VISIBLE_DEVICES": "-1"})
    assert (result.returncode, "loaded, but it finds no device" in result.words) == (3, True)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_benchmark_passes_through_hip_on_an_nvidia_gpu(name):
    if not has_cuda_gpu():
        pytest.skip("no CUDA GPU")
    run = finbench.run(name, backend="hip", compiler=nvcc(), size=1009, precision="fp32,fp64", params=small(name))
    assert {case.platform for case in passed(run)} == {"CUDA"}


def test_two_compilers_are_one_compare_and_two_series():
    for folder, compiler in (("gcc", tool("g++")), ("clang", f"{tool('clang++-15')} -O2")):
        passed(finbench.run("black-scholes", **QUICK, compiler=compiler, results=folder))
    (details,) = saved_details("clang")
    assert (details["compiler_command"], "-O2" in details["build_options"]) == ("clang++-15 -O2", True)
    assert "compiler: GCC" in cli("compare gcc clang").words
    assert cli("report gcc clang --out report").returncode == 0
    page = Path("report/index.html").read_text(encoding="utf-8")
    assert ("OpenMP, GCC" in page, "OpenMP, Clang" in page) == (True, True)


def test_rerun_never_runs_a_records_compiler():
    passed(finbench.run("black-scholes", **QUICK, compiler=f"{tool('g++')} -O2", results="old"))
    refused = cli("rerun old --allow-code")
    assert (refused.returncode, "the compiler `g++ -O2`" in refused.words) == (2, True)
    assert cli("rerun old --compiler", "g++ -O2").returncode == 0


@pytest.mark.parametrize(("flags", "is_scored"), [("-O2", True), ("-DNDEBUG", False)])
def test_flags_that_can_change_the_code_get_the_audit_and_no_score(flags, is_scored):
    (case,) = passed(finbench.run("black-scholes", **QUICK, compiler=f"{tool('g++')} {flags}"))
    at_full_size = dataclasses.replace(case, size=BENCHMARKS["black-scholes"].default_size)
    assert (newest_suite().why_not_scored(at_full_size) is None, case.info.audit is None) == (is_scored, is_scored)


def test_an_edit_that_is_wrong_fails_and_one_that_does_not_compile_shows_its_own_line():
    tool("g++")
    Path("wrong.cpp").write_text(edited("black-scholes", "openmp", ("asset_term - cash_term", "asset_term")))
    assert finbench.run("black-scholes", kernel="wrong.cpp", size=1009).cases[0].status == "failed"
    Path("broken.cpp").write_text(
        text := edited("black-scholes", "openmp", ("real side = side_of(type[i])", "real side = 1"))
    )
    (case,) = finbench.run("black-scholes", kernel="broken.cpp", compiler="g++", size=1009).cases
    line = text[: text.index("real side = 1")].count("\n") + 1
    assert (case.status, f"kernel:{line}:" in case.reason, "splat(x)" in case.reason) == ("error", True, True)


def test_openmp_takes_threads_a_tuned_shape_and_a_plugin():
    tool("g++")
    plugin = ROOT / "examples/plugin/finbench_digital/__init__.py"
    assert cli("tune digital --backend openmp --size 20k --threads 1 --plugin", plugin).returncode == 0
    (kept,) = Path(os.environ["FINBENCH_TUNING_DIR"]).iterdir()
    assert json.loads(kept.read_text())["key"]["compiler"][0].startswith("GCC")
    (case,) = passed(finbench.run("digital", backend="openmp", size="20k", threads=1, plugins=plugin))
    assert (case.threads, case.info.tuned) == (1, True)


def test_a_build_is_kept_until_a_file_that_it_names_changes_or_the_cache_is_damaged():
    Path("counting").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] || echo >> {Path("count").absolute()}\nexec {tool("g++")} "$@"\n'
    )
    Path("counting").chmod(0o755)
    Path("mine.h").write_text("// first\n")

    def builds_after_a_run():
        line = "run black-scholes --backend openmp --size 100 --compiler"
        assert (
            cli(line, "./counting -include mine.h", env={"XDG_CACHE_HOME": str(Path("cache").absolute())}).returncode
            == 0
        )
        return len(Path("count").read_text())

    first = builds_after_a_run()
    assert builds_after_a_run() == first
    Path("mine.h").write_text("// the second\n")
    assert builds_after_a_run() == 2 * first
    for file in Path("cache/finbench/cpp-libraries").iterdir():
        file.write_bytes(file.read_bytes()[:-100])
    assert builds_after_a_run() == 3 * first
