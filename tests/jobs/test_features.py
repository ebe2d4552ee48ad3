"""Earning features, on simulated GPUs whose functions are right or wrong as each test makes them."""

import dataclasses
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import finbench
from finbench.backends.features import candidates, offered_by, used
from finbench.backends.source import default_shape
from finbench.hardware.device import Feature
from finbench.jobs.case import Case
from finbench.jobs.planning import earned_features
from finbench.jobs.planning.tuned_shapes import key_of
from finbench.kernels import KERNELS
from finbench.spec import Shape
from support import BENCHMARKS, cli, edited, gpu, problem, saved_details, saved_rows, simulated

# Stand-ins for AMD's instructions and for the native functions, in a CPU's plain arithmetic.
RIGHT = {
    "__builtin_amdgcn_exp2f(x)": "exp2(x)",
    "__builtin_amdgcn_logf(x)": "log2(x)",
    "__builtin_amdgcn_sinf(x)": "(float)sin((x) * 6.283185307179586)",
    "__builtin_amdgcn_cosf(x)": "(float)cos((x) * 6.283185307179586)",
    **dict.fromkeys(["__builtin_amdgcn_rcpf(x)", "__builtin_amdgcn_rcp(x)", "native_recip(x)"], "(1 / (x))"),
    **dict.fromkeys(["__builtin_amdgcn_rsqf(x)", "__builtin_amdgcn_rsq(x)", "native_rsqrt(x)"], "(1 / sqrt(x))"),
    **dict.fromkeys(["__builtin_amdgcn_sqrtf(x)", "native_sqrt(x)"], "sqrt(x)"),
    **{f"native_{name}(x)": f"{name}(x)" for name in ("exp2", "log2", "sin", "cos")},
}
NVIDIA = """
[[platform]]
name = "NVIDIA CUDA"
vendor = "NVIDIA Corporation"
[[platform.device]]
name = "Simulated GeForce"
vendor = "NVIDIA Corporation"
vendor_id = 0x10DE
type = "gpu"
"""


def machine(changes=None, features="", name="pocl-then-amd", options=()):
    definitions = RIGHT | (changes or {})
    lines = [f"#undef {call.partition('(')[0]}\n#define {call} {body}\n" for call, body in definitions.items()]
    return simulated(name, *options, features=features, functions="\n" + "".join(lines))


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """The folder of the trials' results, which starts empty. The drivers' caches stay where they are."""
    caches = Path(earned_features.platformdirs.user_cache_dir())
    shutil.copytree(caches / "finbench/pocl-trials", tmp_path / "cache/finbench/pocl-trials", dirs_exist_ok=True)
    monkeypatch.setenv("POCL_CACHE_DIR", str(caches / "pocl/kcache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/finbench/feature-trials"


def trial_lines(result):
    found = re.findall(r"^ +(earned|failed) +(fp\d\d \w+ \(\w+\)): (.*)", result.stdout, re.MULTILINE)
    return {feature: f"{verdict}: {finding}" for verdict, feature, finding in found}


@pytest.mark.slow
def test_a_gpu_uses_what_it_earns_and_every_summary_tells_a_portable_run_apart(pocl, kept):
    on_amd, line = machine(features="log2,sincos,roots"), "run monte-carlo --platform amd --size 2k"
    assert cli(f"{line} --results own", before=on_amd).returncode == 0
    assert cli(f"{line} --results base --portable", before=on_amd).returncode == 0
    (own,), (base,) = saved_details("own"), saved_details("base")
    assert [saved_rows(each)[0]["features"] for each in ("own", "base")] == ["log2;sincos;roots", ""]
    assert (own["native_functions"], base["native_functions"]) == ([], ["log2", "sincos", "roots"])
    assert (own["portable"], base["portable"], own["kernel_hash"]) == (False, True, base["kernel_hash"])
    assert "-DHAS_LOG2=FROM_AMD" in own["build_options"]
    assert "-DHAS_LOG2=FROM_STANDARD" in base["build_options"]

    words = cli("compare own base").words
    assert "portable: no -> yes" in words
    assert "features: log2, sincos, roots -> native log2, native sincos, native roots" in words
    scores = json.loads(cli("score --from own base --json").stdout)
    assert sorted((each["portable"], each["name"].endswith(", portable")) for each in scores) == [(0, 0), (1, 1)]
    assert cli("report own base --out report").returncode == 0
    assert "OpenCL, portable" in next(Path("report").glob("*.html")).read_text(encoding="utf-8")

    # The results are kept, so no trial is launched again; and a repeat of a portable run is portable.
    stamps = {path: path.stat().st_mtime_ns for path in kept.glob("*/*")}
    assert cli("rerun --results again", next(Path("base").glob("*.json")), before=on_amd).returncode == 0
    assert (saved_details("again")[0]["portable"], saved_rows("again")[0]["features"]) == (True, "")
    assert stamps == {path: path.stat().st_mtime_ns for path in kept.glob("*/*")} != {}
    assert "#define HAS_SINCOS FROM_AMD" in cli("source monte-carlo --platform amd", before=on_amd).stdout


@pytest.mark.slow
def test_a_gpu_that_fails_every_trial_falls_back_and_doctor_says_why(pocl, kept):
    crash = "(*(volatile __global float *)(size_t)(x == 0.1234f) = x)"
    faults = {
        "__builtin_amdgcn_exp2f(x)": "(x > 100 ? 1.000001f * exp2(x) : exp2(x))",
        "native_exp2(x)": "(x < -200 ? NAN : exp2(x))",
        "__builtin_amdgcn_logf(x)": "no_such_instruction(x)",
        "__builtin_amdgcn_cosf(x)": crash,
        "native_sin(x)": "(sin(x) + 1e-6f)",
        "__builtin_amdgcn_sqrtf(x)": "(x * (1 / sqrt(x)))",
        "native_rsqrt(x)": "(1.001f / sqrt(x))",
        # This is fp32's range, with no care for the exponent.
        "__builtin_amdgcn_rcp(x)": "(1 / (float)(x))",
        "__builtin_amdgcn_ds_bpermute(address, x)": "(x)",
        "__builtin_fmax(a, b)": "(fabs(a) > fabs(b) ? a : b)",
    }
    result = cli("doctor", before=machine(faults))
    lines = trial_lines(result)
    assert result.returncode == 0, result.words
    for feature, finding in {
        "fp32 exp2 (amd)": r"failed: the exp2 of 1\d\d.* and 2 is allowed. The kernels fall back to plain code",
        "fp32 exp2 (standard)": "failed: the exp2 of -.* is inf ε out",
        "fp32 log2 (amd)": "failed: it doesn't compile. The kernels fall back to the standard one",
        "fp32 log2 (standard)": "earned: within",
        "fp32 sincos (amd)": "failed: The worker process crashed",
        "fp32 sincos (standard)": "failed: the sine of",
        "fp32 roots (amd)": "failed: the root of 0 is inf",
        "fp32 roots (standard)": "failed: the inverse root of",
        "fp64 roots (amd)": "failed: the reciprocal of",
        "fp64 roots (standard)": "failed: the inverse root of",
        "fp64 maximum (amd)": r"failed: [\d,]+ of 2,048 answers are wrong",
        "fp64 matrix (amd)": "failed: it is only|earned",
        "fp32 shuffle (amd)": "failed: 992 of 1,024 answers are wrong",
        "fp64 shuffle (amd)": "failed: 992 of 1,024 answers are wrong",
    }.items():
        assert re.match(finding, lines[feature]), feature

    line = "run monte-carlo black-scholes --platform amd --size 2k --precision fp32,fp64"
    assert cli(line, before=machine(faults)).returncode == 0
    assert {(row["status"], row["features"]) for row in saved_rows()} == {("passed", "")}
    assert [case["native_functions"] for case in saved_details()] == [["log2"], [], [], []]


@pytest.mark.slow
def test_amds_features_in_fp64_give_right_answers(pocl, kept):
    line = "run implied-vol --platform amd --precision fp64 --size 2k"
    assert cli(line, before=machine(features="roots,maximum")).returncode == 0
    assert saved_rows()[0]["features"] == "roots;maximum"


@pytest.mark.slow
def test_a_wrong_wide_product_is_refused_and_doctor_tries_again_once_it_is_mended(pocl, kept):
    Path("nvidia.toml").write_text(NVIDIA)
    for high, verdict in (("0", "failed"), ("(ulong)a * b >> 32", "earned")):
        on_nvidia = machine({"asm(...)": f"low = a * b, upper = {high}"}, "wide_product", "nvidia.toml")
        assert trial_lines(cli("doctor", before=on_nvidia))["fp32 wide_product (nvidia)"].startswith(verdict)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["build", "crash", "resources"])
def test_a_gpu_that_can_run_nothing_has_no_result_kept(pocl, kept, fault):
    broken = machine(features="exp2", options=("--fault", fault))
    assert cli("run black-scholes --platform amd --size 1k", before=broken).returncode == 4
    assert not kept.exists()


@pytest.fixture
def child(tmp_path, monkeypatch):
    """Stands in for the trials' process. It notes each trial, and passes it unless it has a trouble left to raise."""

    def call(_, device, *features, timeout_s):
        fake.tried += features
        if features and fake.troubles:
            raise fake.troubles.pop()
        return True, "exact"

    fake = SimpleNamespace(alive=True, call=call, close=lambda: None, tried=[], troubles=[])
    monkeypatch.setattr(earned_features, "Child", lambda environment: fake)
    monkeypatch.setattr(earned_features.platformdirs, "user_cache_dir", lambda _: tmp_path)
    return fake


def test_kept_results_are_for_one_driver_and_its_settings_and_a_damaged_one_is_tried_again(
    child, tmp_path, monkeypatch
):
    monkeypatch.setenv("FINBENCH_FEATURES", "Shuffle")
    device = gpu("opencl:0:0", maker="amd", runtime="rocm", precisions=("fp32",))

    def trials_for(device):
        child.tried.clear()
        assert earned_features.with_features(device).features == (Feature("shuffle", "fp32", "amd"),)
        return len(child.tried)

    assert [trials_for(each) for each in (device, device, dataclasses.replace(device, driver="2"))] == [1, 0, 1]
    for path in tmp_path.glob("feature-trials/*/*"):
        path.write_bytes(b"\xff\0")
    assert trials_for(device) == 1
    monkeypatch.setenv("GPU_ENABLE_WAVE32_MODE", "0")
    assert trials_for(device) == 1
    monkeypatch.setenv("FINBENCH_FEATURES", "shufle")
    with pytest.raises(finbench.InputError, match="FINBENCH_FEATURES"):
        earned_features.with_features(device)


@pytest.mark.parametrize(("errors", "earned"), [(1, True), (2, False)])
def test_one_passing_error_costs_no_feature_but_a_second_does(child, monkeypatch, errors, earned):
    child.troubles = [finbench.DeviceError("Timed out after 30 s, while starting.")] * errors
    monkeypatch.setenv("FINBENCH_FEATURES", "exp2")
    ((passed, finding),) = earned_features.trial_results(gpu("opencl:0:0")).values()
    assert (passed, "Timed out" in finding) == (earned, not earned)


@pytest.mark.parametrize("maker", ["nvidia", "amd", "intel", "apple", None])
def test_a_portable_run_offers_every_maker_the_same(maker):
    offered = candidates(gpu("opencl:0:0", maker=maker, portable=True))
    assert {(each.name, each.provider) for each in offered} == {
        (n, "standard") for n in ("exp2", "log2", "sincos", "roots")
    }


@pytest.mark.parametrize(
    ("name", "shape", "wanted"),
    [
        ("black-scholes", Shape(256, 1), "roots"),
        ("black-scholes", Shape(256, 1, 4), ""),
        ("quasi-monte-carlo", Shape(256, 1), "roots"),
        ("libor", Shape(128, 1), "exp2 log2 sincos roots wide_product"),
        ("binomial", Shape(32, 1), "shuffle"),
        ("binomial", Shape(64, 1), ""),
    ],
)
def test_a_kernel_is_said_to_use_only_the_features_that_it_calls(name, shape, wanted):
    offered = [each for each in offered_by("nvidia") if each.precision == "fp32"]
    assert [each.name for each in used(edited(name, "opencl"), offered, shape, 32)] == wanted.split()


def test_only_the_providers_files_hold_what_is_particular_to_a_maker():
    particular = re.compile(r"\basm\b|__builtin_amdgcn|cl_nv_|cl_intel_|__CUDACC__|HAS_PTX|\b(native|half)_\w+\(")
    files = {
        path.relative_to(KERNELS).as_posix() for path in KERNELS.rglob("*.h") if particular.search(path.read_text())
    }
    # CUDA's and SYCL's dialects give the native functions their OpenCL names.
    assert files == {"features/nvidia.h", "features/amd.h", "features/standard.h", "dialect/cuda.h", "dialect/sycl.h"}


@pytest.mark.parametrize(("provider", "sizes"), [("nvidia", [32, 64]), ("amd", [64, 128]), ("standard", [64, 128])])
def test_a_trees_work_group_suits_the_precision_and_the_registers(provider, sizes):
    device, text = gpu("opencl:0:0", features=tuple(offered_by(provider))), BENCHMARKS["binomial"].implementations[0]
    assert [default_shape(text, precision, device).work_group_size for precision in ("fp32", "fp64")] == sizes


def test_a_shape_that_was_tuned_with_some_features_is_not_used_with_others():
    devices = [gpu("opencl:0:0", features=tuple(offered_by(provider))) for provider in ("amd", "standard", "")]
    assert len({json.dumps(key_of(Case(problem("libor"), device))) for device in devices}) == 3


def test_a_feature_cannot_be_had_without_its_trial():
    with pytest.raises(finbench.InputError, match="earns its features by trials"):
        finbench.run("libor", build_options="-DHAS_EXP2=FROM_STANDARD")
