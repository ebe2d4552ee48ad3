"""Whatever changes a compiled kernel is in its cache key and its record, and keeps runs apart."""

import json
from pathlib import Path

import pytest
import threadpoolctl

from finbench.backends import backend_named, is_recorded
from finbench.errors import InputError
from finbench.jobs.case import Case
from finbench.jobs.planning.tuned_shapes import key_of
from finbench.records.comparison import compare
from finbench.records.reading import read_records
from finbench.reporting.study import make_study
from made_up import row, saved, with_info
from support import TESTS, cli, gpu, problem, saved_details

pytestmark = pytest.mark.slow
PLAIN = {"timer": "device events", "compiler": "NVRTC 13.0", "compiler_settings": [], "blas": "openblas 1 Zen"}
PLAIN["launch_shape"] = {"work_group_size": 512, "items_per_thread": 1, "vector_width": 1}


def built(seconds=1e-3, **details):
    return with_info(row(seconds), **PLAIN | details)


def test_a_numba_setting_gets_its_own_cache_and_is_recorded(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for folder, more in (("slow", {"NUMBA_LOOP_VECTORIZE": "0"}), ("plain", {"NUMBA_NUM_THREADS": "1"})):
        cli(f"run black-scholes --backend numba --size 10 --results {folder}", env=cache | more)
    settings = [saved_details(folder)[0]["compiler_settings"] for folder in ("slow", "plain")]
    assert settings == [["NUMBA_LOOP_VECTORIZE=0"], []]
    assert len(list(tmp_path.glob("cache/numba-*/**/*.nbc"))) == 2
    assert "compiler settings: NUMBA_LOOP_VECTORIZE=0 -> none" in cli("compare slow plain").words


def test_a_kernel_that_calls_blas_records_the_code_that_blas_chose():
    cli("run black-scholes value-at-risk --backend numba --size 10 --set factors=8")
    plain, products = saved_details()
    loaded = [each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]
    assert plain.get("blas") is None
    assert {f"{each['version']} {each['architecture']}" in products["blas"] for each in loaded} == {True}


def test_a_comparison_names_a_change_of_blas():
    (pair,) = compare([built(blas="openblas 1 Haswell")], [built(blas="openblas 1 SkylakeX")], 0.05).pairs
    assert list(pair.differences()) == ["BLAS: openblas 1 Haswell -> openblas 1 SkylakeX"]
    assert is_recorded("OPENBLAS_CORETYPE", "Haswell")


def test_pyopencls_options_are_recorded_without_their_paths(pocl):
    options = {"PYOPENCL_BUILD_OPTIONS": "-cl-mad-enable -I /home/someone/headers"}
    cli(f"run black-scholes --device {pocl.id} --size 10", env=options)
    (details,) = saved_details()
    assert details["build_options"][-3:] == ["-cl-mad-enable", "-I", ".../headers"]
    assert "PYOPENCL_BUILD_OPTIONS=-cl-mad-enable -I .../headers" in details["compiler_settings"]


def test_a_setting_counts_only_for_the_compiler_that_reads_it():
    environment = {
        "POCL_EXTRA_BUILD_FLAGS": "-g",
        "POCL_CACHE_DIR": "x",
        "AMD_OCL_BUILD_OPTIONS": "-O0",
        "NUMBA_OPT": 0,
    }
    assert backend_named("opencl").compiler_settings("pocl", environment) == ("POCL_EXTRA_BUILD_FLAGS=-g",)
    assert backend_named("opencl").compiler_settings("rocm", environment) == ("AMD_OCL_BUILD_OPTIONS=-O0",)
    assert backend_named("cuda").compiler_settings("cuda", environment) == ()


def test_a_shape_tuned_under_a_setting_is_not_used_without_it(monkeypatch):
    plain = key_of(Case(problem("black-scholes"), gpu("opencl:0:0")))
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-opt-disable")
    assert key_of(Case(problem("black-scholes"), gpu("opencl:0:0"))) != plain


@pytest.mark.parametrize(
    ("details", "word"),
    [
        ({"compiler_settings": ["NUMBA_OPT=0"]}, "NUMBA_OPT=0"),
        ({"compiler": "NVRTC 13.5"}, "NVRTC 13.5"),
        ({"blas": "openblas 1 Haswell"}, "openblas 1 Haswell"),
        ({"launch_shape": PLAIN["launch_shape"] | {"work_group_size": 64}}, "shape 64×1×1"),
    ],
)
def test_unlike_builds_are_never_pooled(details, word):
    cases = [built(), built(), built(9e-3, **details)]
    saved("results", *cases)
    points = make_study(read_records(["results"])).points
    assert sorted((len(point.rows), word in point.series) for point in points) == [(1, True), (2, False)]
    with pytest.raises(InputError, match="how it was compiled"):
        compare(cases, [built(compiler="another", compiler_settings=["other"])], 0.05)
    assert {pair.verdict for pair in compare(cases, cases, 0.05).pairs} == {"same"}


def test_a_released_record_has_its_settings_among_the_machines_variables():
    record = json.loads(next((TESTS / "records/schema-1").glob("*.json")).read_text())
    record["machine_info"]["environment"] = {"PYOPENCL_BUILD_OPTIONS": "-w"}
    Path("old.json").write_text(json.dumps(record))
    cases = [case for case in read_records(["old.json"])[0].cases if case.status == "passed"]
    assert {(case.backend, *case.details["compiler_settings"]) for case in cases} == {
        ("cuda",),
        ("opencl", "PYOPENCL_BUILD_OPTIONS=-w"),
    }


def test_a_record_that_names_only_the_instruction_set_pairs_with_the_product():
    old = [row(device=gpu(f"opencl:0:{n}", name)) for n, name in enumerate(["gfx942:xnack-", "gfx1100"])]
    new = [
        row(device=gpu(f"opencl:1:{n}", name)) for n, name in enumerate(["RX 7900 (gfx1100)", "MI300X (gfx942:xnack-)"])
    ]
    assert [pair.new[0].device_name[:3] for pair in compare(old, new, 0.05).pairs] == ["MI3", "RX "]
