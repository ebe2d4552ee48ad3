"""The standard features, run on Intel's runtime for the CPU, which has both sub-group extensions."""

import dataclasses

import pytest

from finbench.backends.features import offered_by
from finbench.backends.source import expand
from finbench.engine import trials
from finbench.engine.trials import run_trial
from finbench.hardware.device import STANDARD, Feature
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring
from support import BENCHMARKS, missing, present, problem, small, text_for

pytestmark = pytest.mark.toolchain
NATIVE = tuple(feature for feature in offered_by(STANDARD) if feature.is_native)


@pytest.fixture
def intel():
    devices = [device for device in present() if device.runtime == "intel" and device.type == "cpu"]
    return devices[0] if devices else missing("the intel extra isn't installed")


def verdict_on(device, case, before=""):
    """The failure and the features of one launch of the text that a GPU with the device's features would get."""
    text = before + text_for(dataclasses.replace(device, type="gpu"), case.benchmark.name, case.precision)
    with Case(case, device, Measuring(validate="full"), edited_text=text).executor().load(0, case.size) as chunk:
        chunk.round_trip()
        return chunk.verify().failure, {feature.name for feature in chunk.executor.program.build.features}


@pytest.mark.parametrize("extension", ["cl_intel_subgroups", "cl_khr_subgroup_shuffle"])
@pytest.mark.parametrize("size", [4, 8, 16, 32, 64])
def test_shuffles_at_each_sub_group_size(intel, size, extension, precision):
    shuffle = Feature("shuffle", precision, STANDARD)
    device = dataclasses.replace(intel, wavefront_size=size, features=(shuffle,))
    assert run_trial(device, shuffle) == (True, "exact")
    before = f"#define WORK_GROUP_SIZE {size}\n#undef cl_intel_subgroups\n"
    before = before if extension == "cl_khr_subgroup_shuffle" else before.partition("#undef")[0]
    # Local memory is made to give wrong answers, so these pass only if the shuffles really run.
    spoilt = {"finite-difference": ("*mine = own;", "*mine = 0;"), "binomial": ("()] = last;", "()] = 0;")}
    for name, (right, wrong) in spoilt.items():
        case = problem(name, precision, 24, **small(name))
        text = before + text_for(dataclasses.replace(device, type="gpu"), name, precision)
        assert text.count(right) == 1
        # The unrolled tree takes a CPU's compiler a quarter of a minute.
        text = text.replace(right, wrong).replace("#define ON_GPU 1", "#define ON_GPU 0")
        with Case(case, device, Measuring(validate="full"), edited_text=text).executor().load(0, case.size) as chunk:
            chunk.round_trip()
            assert (chunk.verify().failure, chunk.executor.program.build.features) == (None, (shuffle,))


def test_a_kernel_whose_sub_groups_turn_out_smaller_uses_local_memory(intel):
    device = dataclasses.replace(intel, wavefront_size=64, features=(Feature("shuffle", "fp32", STANDARD),))
    case = problem("finite-difference", "fp32", 24, **small("finite-difference"))
    assert verdict_on(device, case, "#undef cl_intel_required_subgroup_size\n") == (None, {"shuffle"})


def test_this_runtimes_own_native_sine_is_too_rough_and_is_refused(intel):
    passed, finding = run_trial(intel, Feature("sincos", "fp32", STANDARD))
    assert (passed, finding.startswith("the sine of")) == (False, True)


# AMD's 16 × 16 × 4 product, with the layout that AMD publishes for CDNA, on sub-groups of 64.
MATRIX_CORE = """
#define __gfx942__
#define SIMULATED(a, b, sums, row) ({ \\
    four_scalars result = sums; \\
    uint lane = get_sub_group_local_id(); \\
    for (uint n = 0; n < 4; n++) \\
        for (uint k = 0; k < 4; k++) \\
            result[n] += intel_sub_group_shuffle(a, 16 * k + (row)) * intel_sub_group_shuffle(b, 16 * k + lane % 16); \\
    result; })
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, sums, ...) SIMULATED(a, b, sums, lane / 16 * 4 + n)
#define __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, sums, ...) SIMULATED(a, b, sums, lane / 16 + 4 * n)
"""


def on_matrix_cores(text, *edit):
    text = text.replace("#define KERNEL_ATTRIBUTES\n", "#define KERNEL_ATTRIBUTES SUB_GROUPS\n")
    # Unrolled, the simulation would take a quarter of a minute to compile.
    text = text.replace("#pragma unroll\n", "#pragma unroll 1\n")
    simulation = MATRIX_CORE.replace(*edit) if edit else MATRIX_CORE
    return f"#define SUB_GROUPS __attribute__((intel_reqd_sub_group_size(64)))\n{simulation}{text}"


def test_value_at_risk_passes_on_simulated_matrix_cores(intel, precision):
    matrix, case = Feature("matrix", precision, "amd"), problem("value-at-risk", precision, 130, factors=37, desks=70)
    device = dataclasses.replace(intel, wavefront_size=64, features=(matrix,))
    text = on_matrix_cores(text_for(dataclasses.replace(device, type="gpu"), "value-at-risk", precision))
    with Case(case, device, edited_text=text, build_options=("-cl-opt-disable",)).executor().load(0, 130) as chunk:
        chunk.round_trip()
        assert (chunk.verify().failure, chunk.executor.program.build.features) == (None, (matrix,))


@pytest.mark.parametrize(
    ("edit", "finding"),
    [((), "it is only 0."), (("shuffle(a,", "shuffle(as_float(as_uint(a) & -8192),"), "a sum of 16 products is")],
    ids=["slow", "tf32"],
)
def test_a_simulated_matrix_core_that_is_slow_or_rough_is_refused(intel, edit, finding, monkeypatch):
    assemble = trials.assemble
    monkeypatch.setattr(trials, "assemble", lambda *given: on_matrix_cores(assemble(*given), *edit))
    monkeypatch.setattr(trials, "_PRODUCT_GROUPS", (4,))
    passed, found = run_trial(dataclasses.replace(intel, wavefront_size=64), Feature("matrix", "fp32", "amd"))
    assert (passed, found[: len(finding)]) == (False, finding)


def at_the_limit(sign):
    """Native functions that all err the same way, by as much as their trials allow once rounding is added."""
    relative = {"exp2": "exp2(v)", "recip": "1 / v", "rsqrt": "rsqrt(v)", "sqrt": "sqrt(v)"}
    values = {name: f"{exact} * (1 + 1.5 * E)" for name, exact in relative.items()}
    values |= {
        "log2": "log2(v) + 2.5 * E * fmax(fabs(log2(v)), 1)",
        "sin": "sin(v) + 3.5 * E",
        "cos": "cos(v) + 3.5 * E",
    }
    lines = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable", f"#define E ({sign} * 0x1p-23)"]
    for name, value in values.items():
        lines += [f"static float rough_{name}(double v) {{ return {value}; }}", f"#define native_{name} rough_{name}"]
    return "\n".join([*lines, "#undef E", ""])


@pytest.mark.parametrize("sign", [0.99, -0.99])
@pytest.mark.parametrize("feature", NATIVE, ids=lambda feature: f"{feature.name}-{feature.precision}")
def test_functions_just_inside_the_limit_pass_over_their_whole_ranges(intel, feature, sign, monkeypatch):
    monkeypatch.setattr(trials, "expand", lambda path: at_the_limit(sign) + expand(path))
    passed, finding = run_trial(intel, feature)
    assert passed, finding
    assert float(finding.split()[1]) > 0.9


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", [name for name in BENCHMARKS if name != "binomial"])
def test_a_device_that_only_just_passes_its_trials_is_within_every_tolerance(intel, name, precision, sign):
    device = dataclasses.replace(intel, features=NATIVE)
    size = 200 if name in ("heston-greeks", "finite-difference", "cva", "value-at-risk") else 3000
    failure, features = verdict_on(device, problem(name, precision, size), at_the_limit(sign))
    assert (failure, "roots" in features) == (None, True)
