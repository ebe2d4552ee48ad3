"""What ROCm's compiler makes of the kernels with AMD's features. Nothing here runs on AMD's hardware."""

import functools
import re

import pytest

from finbench.backends.features import offered_by
from finbench.backends.source import assemble, expand
from finbench.kernels import KERNELS
from finbench.spec import Shape
from support import BENCHMARKS, amd_assembly, gpu, text_for

pytestmark = pytest.mark.toolchain
WAVES = {"gfx942": 64, "gfx1100": 32}
DRAWS = ["v_log_f32", "v_sin_f32", "v_cos_f32", "v_sqrt_f32", "v_mad_u64_u32"]
ROOTS = ["v_rcp_f64", "v_rsq_f64"]
# The instructions that a benchmark's loops hold, in fp32 and in fp64. For one with no loop, they may be anywhere.
EXPECTED = {
    "black-scholes": (["v_rcp_f32", "v_rsq_f32"], ROOTS),
    "monte-carlo": (DRAWS, [*ROOTS, "v_mad_u64_u32"]),
    "bonds": (["v_rcp_f32"], ["v_rcp_f64"]),
    "repo": (["v_rcp_f32"], ["v_rcp_f64"]),
    "greeks": (["v_rcp_f32", "v_rsq_f32"], ROOTS),
    "implied-vol": (["v_rcp_f32"], ["v_rcp_f64"]),
    "binomial": (["v_max_f32"], ["v_max_f64"]),
    "longstaff-schwartz": (DRAWS, ROOTS),
    "heston-greeks": ([*DRAWS, "v_rcp_f32"], ROOTS),
    "libor": ([*DRAWS, "v_exp_f32", "v_rcp_f32"], ROOTS),
    "quasi-monte-carlo": (["v_rcp_f32"], ["v_rcp_f64"]),
    "finite-difference": (["ds_bpermute_b32"], ["ds_bpermute_b32", "v_max_f64"]),
    "cva": ([*DRAWS, "v_exp_f32"], ROOTS),
    "value-at-risk": (DRAWS, ROOTS),
    "autocallable": (DRAWS, ROOTS),
    "heston-calibration": (["v_rcp_f32", "v_rsq_f32"], ROOTS),
}
SPILL = re.compile(r"Folded (Spill|Reload)")


def radeon(architecture, provider="amd"):
    features = tuple(each for each in offered_by(provider) if provider == "amd" or each.is_native)
    return gpu("opencl:0:0", maker="amd", wavefront_size=WAVES[architecture], features=features)


@functools.cache
def assembly_of(name, precision, architecture, provider="amd"):
    return amd_assembly(text_for(radeon(architecture, provider), name, precision), architecture)


def loops_of(assembly):
    """The blocks that are in any loop, by the comments that Clang puts on each."""
    blocks = re.split(r"^(?=\.LBB\d+_\d+:|; %bb\.\d+:)", assembly, flags=re.MULTILINE)
    return [block for block in blocks if re.search(r"Loop Header|in Loop:", block)]


@pytest.mark.parametrize("architecture", WAVES)
@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_hardware_instructions_are_there_and_no_loop_spills(name, precision, architecture):
    assembly = assembly_of(name, precision, architecture)
    loops = "".join(loops_of(assembly))
    hot = assembly if name in ("black-scholes", "greeks", "implied-vol", "libor") else loops
    assert [each for each in EXPECTED[name][precision == "fp64"] if each not in hot] == []
    assert not SPILL.search(loops)
    assert bool(re.search(r"\bv_\w*f64", assembly)) == (precision == "fp64")


@pytest.mark.parametrize("architecture", WAVES)
@pytest.mark.parametrize("name", BENCHMARKS)
def test_no_loop_spills_in_a_portable_run(name, precision, architecture):
    assert not SPILL.search("".join(loops_of(assembly_of(name, precision, architecture, "standard"))))


@pytest.mark.parametrize("name", ["black-scholes", "greeks"])
def test_the_closed_forms_are_rid_of_correctly_rounded_division(name):
    plain = amd_assembly(text_for(gpu("opencl:0:0"), name, "fp64"), "gfx942")
    assert ["v_div_fixup_f64" in each for each in (plain, assembly_of(name, "fp64", "gfx942"))] == [True, False]


def test_a_tree_that_fills_one_wave_of_64_shuffles_and_never_waits_for_local_memory():
    loops = "".join(loops_of(assembly_of("binomial", "fp32", "gfx942")))
    assert ("ds_bpermute_b32" in loops, "ds_write" in loops) == (True, False)


@pytest.mark.parametrize("architecture", WAVES)
def test_matrix_products_use_matrix_cores_where_there_are_any(precision, architecture):
    instruction = f"v_mfma_f{precision[2:]}_16x16x4_f{precision[2:]}"
    loops = "".join(loops_of(assembly_of("value-at-risk", precision, architecture)))
    assert (instruction in loops) == (architecture == "gfx942")


def test_a_spill_would_be_caught():
    crowded = "#define WORK_GROUP_SIZE 32\n" + text_for(radeon("gfx1100"), "binomial", "fp64")
    assert SPILL.search("".join(loops_of(amd_assembly(crowded, "gfx1100"))))


@pytest.mark.parametrize("architecture", WAVES)
def test_every_trial_compiles(precision, architecture):
    features = [each for each in offered_by("amd") if each.precision == precision]
    shape, settings = Shape(WAVES[architecture], 1), {f"HAS_{each.name.upper()}": "FROM_AMD" for each in features}
    text = assemble(expand(KERNELS / "trials.h"), "opencl", precision, shape, settings)
    kernels = set(re.findall(r"\.amdhsa_kernel try_(\w+)", amd_assembly(text, architecture)))
    own = {"exp2", "log2", "sine", "cosine"} if precision == "fp32" else {"maximum"}
    assert kernels == {"nothing", "reciprocal", "inverse_root", "root", "shuffle", *own}
