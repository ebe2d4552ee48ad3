"""What can be learnt from compilers alone, with no GPU."""

import importlib
import re
import shutil
import subprocess
from pathlib import Path

import numba
import numpy as np
import pytest

from finbench.backends.features import offered_by
from finbench.backends.source import assemble, build_options, expand
from finbench.kernels import KERNELS
from finbench.kernels.numba import OPTIONS
from finbench.kernels.numba.best_asset import Layout, Paths
from finbench.spec import Launch, Shape
from support import BENCHMARKS, amd_assembly, edited, gpu, missing, problem, text_for

pytestmark = pytest.mark.toolchain
VARIANTS = dict.fromkeys(BENCHMARKS, "") | {
    "monte-carlo asian": "#define PAYOFF 1\n",
    "monte-carlo geometric-asian": "#define PAYOFF 2\n",
    "binomial european": "#define AMERICAN 0\n",
    "libor value": "#define GREEKS 0\n",
    "quasi-monte-carlo geometric-asian": "#define GEOMETRIC 1\n",
    "finite-difference european": "#define AMERICAN 0\n",
    "autocallable seven-assets": "#define ASSETS 7\n",
}


def kernel_names(variant):
    case = problem(variant.split()[0])
    text = case.benchmark.implementations[0]
    return {step.kernel for step in text.steps(Launch(case, 0, case.size, text.gpu_shape.tile, text.gpu_shape))}


def text_of(variant, language, precision):
    return VARIANTS[variant] + edited(variant.split()[0], language, precision=precision)


def nvrtc(text, architecture, kind, *options):
    try:
        from cuda.bindings import nvrtc

        from finbench.backends.cuda.compiler import compile_with_nvrtc

        _, known = nvrtc.nvrtcGetSupportedArchs()
    except (ImportError, RuntimeError):
        missing("no NVRTC: install the cuda13 extra")
    if architecture not in known:
        missing(f"this NVRTC doesn't know sm_{architecture}")
    target = f"-arch={'sm' if kind == 'cubin' else 'compute'}_{architecture}"
    code, log = compile_with_nvrtc(text, [target, *options], kind)
    return code or log


def test_nvrtc_is_given_a_users_options_and_names_one_that_it_does_not_know():
    text = text_of("finite-difference", "cuda", "fp32")
    assert [b"div.approx" in nvrtc(text, 75, "ptx", *more) for more in ([], ["--use_fast_math"])] == [False, True]
    assert "--no-such" in nvrtc(text, 75, "ptx", "--no-such")


@pytest.mark.parametrize("architecture", [75, 90, 120])
@pytest.mark.parametrize("name", VARIANTS)
def test_nvrtc_compiles_every_kernel(name, precision, architecture):
    cubin = nvrtc(text_of(name, "cuda", precision), architecture, "cubin")
    assert cubin.startswith(b"\x7fELF")
    assert all(f".text.{kernel}".encode() in cubin for kernel in kernel_names(name))


def test_no_launch_bound_is_beyond_what_an_sm_holds(precision):
    text = text_of("finite-difference", "cuda", precision)
    assert nvrtc(text, 90, "cubin").startswith(b"\x7fELF")
    from cuda.bindings.nvrtc import nvrtcGetSupportedArchs

    from finbench.backends.cuda.compiler import compile_with_nvrtc

    for architecture in nvrtcGetSupportedArchs()[1]:
        assert "out of range" not in compile_with_nvrtc(text, [f"-arch=sm_{architecture}"], "cubin")[1], architecture
    too_many = text.replace("LESSER(16, 1024 / (threads))", "32")
    assert "out of range" in compile_with_nvrtc(too_many, ["-arch=sm_75"], "cubin")[1]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_portable_kernels_compile_through_cuda(name, precision):
    device = gpu("cuda:0", features=tuple(feature for feature in offered_by("standard") if feature.is_native))
    ptx = nvrtc(text_for(device, name, precision), 90, "ptx")
    assert b".entry" in ptx
    assert b"shfl" not in ptx


@pytest.mark.parametrize("name", VARIANTS)
def test_only_fp64_kernels_hold_fp64_instructions_on_nvidia(name, precision):
    ptx = nvrtc(text_of(name, "cuda", precision), 75, "ptx")
    assert (b".f64" in ptx) == (precision == "fp64")


@pytest.mark.parametrize("architecture", ["gfx803", "gfx90a", "gfx1030"])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_plain_kernel_compiles_for_amd_and_only_fp64_holds_fp64_instructions(name, precision, architecture):
    assembly = amd_assembly(text_of(name, "opencl", precision), architecture)
    assert all(f".amdhsa_kernel {kernel}" in assembly for kernel in kernel_names(name))
    assert bool(re.search(r"\bv_\w*f64", assembly)) == (precision == "fp64")


@pytest.mark.parametrize(("device_name", "precision"), [("pvc", "fp32"), ("pvc", "fp64"), ("dg2-g10", "fp32")])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_kernel_compiles_for_intels_gpus_with_the_standard_features(name, device_name, precision):
    if not shutil.which("ocloc"):
        missing("compiling for Intel's GPUs needs intel-opencl-icd")
    device = gpu("opencl:0:0", features=tuple(offered_by("standard")))
    Path("kernel.cl").write_text(VARIANTS[name] + text_for(device, name.split()[0], precision))
    command = f"ocloc compile -file kernel.cl -device {device_name} -output kernel -output_no_suffix"
    result = subprocess.run(command.split(), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(kernel.encode() in Path("kernel").read_bytes() for kernel in kernel_names(name))
    assert name != "binomial" or "spilled" not in result.stdout


def test_one_unsuffixed_literal_would_be_caught():
    slip = ("moneyness + REAL(0.5)", "moneyness + 0.5")
    assert re.search(r"\bv_\w*f64", amd_assembly(edited("black-scholes", "opencl", slip), "gfx803"))
    assert b".f64" in nvrtc(edited("black-scholes", "cuda", slip), 75, "ptx")


@pytest.mark.parametrize("provider", ["nvidia", "standard"])
def test_the_trials_compile_through_cuda_to_the_instructions_that_they_are_to_try(provider, precision):
    names = {each.name for each in offered_by(provider) if each.precision == precision}
    # CUDA has no standard shuffle.
    names -= {"shuffle"} if provider == "standard" else set()
    settings = {f"HAS_{name.upper()}": f"FROM_{provider.upper()}" for name in names}
    text = assemble(expand(KERNELS / "trials.h"), "cuda", precision, Shape(32, 1), settings)
    assert nvrtc(text, 90, "cubin").startswith(b"\x7fELF")
    wanted = {"try_inverse_root": "rsqrt.approx"}
    if precision == "fp32":
        wanted |= {"try_log2": "lg2.approx", "try_sine": "sin.approx", "try_cosine": "cos.approx"}
    if provider == "nvidia":
        wanted |= {"try_reciprocal": "rcp.approx.ftz", "try_shuffle": "shfl.sync"}
    kernels = dict(entry.split("(", 1) for entry in nvrtc(text, 90, "ptx").decode().split(".entry ")[1:])
    assert [name for name, instruction in wanted.items() if instruction not in kernels[name]] == []


@pytest.mark.parametrize(
    ("architecture", "fp32", "fp64"), [(75, None, None), (80, "m16n8k8", "m8n8k4"), (90, "m16n8k8", "m16n8k4")]
)
def test_matrix_products_use_the_tensor_cores_that_an_architecture_has(architecture, precision, fp32, fp64):
    shape = BENCHMARKS["value-at-risk"].implementations[0].gpu_shape
    text = assemble(expand(KERNELS / "matrix_trial.h"), "cuda", precision, shape, {"HAS_MATRIX": "FROM_NVIDIA"})
    assert nvrtc(text, architecture, "cubin").startswith(b"\x7fELF")
    found = set(re.findall(r"mma\.sync\.aligned\.(\w+)", nvrtc(text, architecture, "ptx").decode()))
    assert found == {fp32 if precision == "fp32" else fp64} - {None}


def test_the_timing_kernels_compile_for_amd_and_nvidia():
    opencl, cuda = (
        assemble(expand(KERNELS / "timing.h"), language, "fp32", Shape(256, 8)) for language in ("opencl", "cuda")
    )
    assert ".amdhsa_kernel evict" in amd_assembly(opencl, "gfx803")
    assert b".text.spin" in nvrtc(cuda, 75, "cubin")


@pytest.mark.parametrize("name", [name for name in BENCHMARKS if name not in ("bonds", "repo")])
def test_in_the_cpus_shape_the_arithmetic_is_on_vectors(name):
    if not shutil.which("clang-15"):
        missing("this needs clang-15")
    options = build_options(BENCHMARKS[name].implementations[0].cpu_shape, None)
    command = ["clang-15", *["-x", "cl", "-cl-std=CL1.2", "-w", "-S", "-emit-llvm", "-O0", "-o", "-", "-"], *options]
    result = subprocess.run(command, input=edited(name, "opencl"), capture_output=True, text=True, check=True)
    assert "fmul <16 x float>" in result.stdout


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
    assert division.search(vector_code("monte_carlo", "add_pair", words, words, ones, ones.copy()))


@pytest.mark.parametrize(("real", "word"), [(np.float32, "float"), (np.float64, "double")])
def test_numbas_simulations_and_grids_vectorise(real, word):
    a, b, c, d, e = np.ones((5, 512), real)
    layout = Layout(rows=1, stride=512, kept=1, shift=0)
    paths = Paths(512, 0, layout, layout, real(1), np.zeros(4, real), np.zeros((3, 2), np.uint32), a, b)
    for operation, *call in (
        ("fdiv", "heston_paths", "quadratic_step", a[:5], b, c, d),
        ("fcmp", "best_asset", "states_of", paths, 1, 0),
        ("fcmp", "regression", "exercise", a, b, c, d, d[:2], False, real(1), e),
        ("fdiv", "libor", "reset", real(1), a, b),
        ("fdiv", "libor", "undo_reset", real(1), a, b, c, d),
        ("fdiv", "quasi_monte_carlo", "fill_in", np.ones(512, np.uint32), real(1), real(1), a, b, c),
        ("fmul", "finite_difference", "eliminate", a, b),
        ("fcmp", "finite_difference", "substitute", a, b, real(1), real(1), True),
        ("fdiv", "cva", "add_trade", a, b, c, d),
        ("fdiv", "autocallable", "draw_pair", 512, *np.ones((2, 512), np.uint32), a, b),
        ("fcmp", "autocallable", "move", 512, a[:8], a, b, c, d, e),
    ):
        assert re.search(rf"{operation} [a-z ]*<(vscale x )?\d+ x {word}>", vector_code(*call))


def test_numba_philox_vectorises():
    words = [np.ones(8, np.uint32) for _ in range(4)]
    code = vector_code("random", "draw_words", np.uint64(0), np.uint64(0), 0, *words)
    assert re.search(r"mul [a-z ]*<(vscale x )?\d+ x i64>", code)
