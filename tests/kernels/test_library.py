"""The elementary functions, measured on each device against mpmath."""

import contextlib
import runpy

import mpmath
import numpy as np
import pytest

from finbench.backends import open_device
from finbench.backends.context import Call
from finbench.backends.features import offered_by
from finbench.backends.source import assemble, expand
from finbench.kernels.numba import elementary, normal
from finbench.spec import PRECISIONS, Shape
from support import ROOT

POINTS = 2048
# For each function: its C, its Numba, its exact value, the range of x, and the error allowed, in machine epsilons.
FUNCTIONS = {
    "exp": ("exp_of_product(x, (real)1)", lambda x: elementary.exp_of_product(x, type(x)(1)), mpmath.exp, -80, 80, 1.5),
    "log": (
        "log_of_ratio(x, (real)3)",
        lambda x: elementary.log_of_ratio(x, type(x)(3)),
        lambda x: mpmath.log(x / 3),
        1e-3,
        9,
        4,
    ),
    "tail": ("tail_ratio(x)", normal.tail_ratio, lambda x: mpmath.ncdf(-x) * mpmath.exp(x * x / 2), 0, 13, 4),
    "N(x) - N(-x)": (
        "between(x)",
        lambda x: np.subtract(*(normal.times_quick_cdf(type(x)(1), normal.gaussian(x), d) for d in (x, -x))),
        lambda x: mpmath.erf(x / mpmath.sqrt(2)),
        -12,
        12,
        3,
    ),
    "cos": (
        "cos_sin_of_turns(x, &sine)",
        lambda x: elementary.cos_sin_of_turns(x)[0],
        lambda x: mpmath.cospi(2 * x),
        -0.5,
        0.5,
        3,
    ),
    "sin": (
        "(cos_sin_of_turns(x, &sine), sine)",
        lambda x: elementary.cos_sin_of_turns(x)[1],
        lambda x: mpmath.sinpi(2 * x),
        -0.5,
        0.5,
        3,
    ),
}


def evaluate_text(device, precision, x):
    stores = "".join(
        f"y[{n} * {POINTS} / VECTOR_WIDTH + i] = {c.replace('(x', f'(x[{n} * {POINTS} / VECTOR_WIDTH + i]')};"
        for n, (c, *_) in enumerate(FUNCTIONS.values())
    )
    body = f"KERNEL probe(INPUT(real) x, OUTPUT(real) y) {{ uint32 i = item_index(0); real sine; {stores} }}"
    body = f"FUNCTION real between(real d) {{ return quick_price((real)1, (real)1, d, -d); }}\n{body}"
    includes = "".join(f'#include "lib/{name}.h"\n' for name in ("items", "normal", "quick_normal"))
    shape = Shape(1, 1, 16) if device.type == "cpu" else Shape(64, 1)
    context = open_device(device)
    text = assemble(expand(includes + body), device.backend, precision, shape)
    features = [feature for feature in device.features if feature.precision == precision]
    program, stream = context.compile_text(text, lambda _: {"probe"}, shape, features=features), context.streams[0]
    with contextlib.ExitStack() as stack:
        given, made = (stack.enter_context(contextlib.closing(context.allocate(x.dtype, x.shape))) for _ in range(2))
        stream.upload(given, x)
        stream.prepare(program, [Call("probe", POINTS // program.tile, [given, made])])()
        stream.download(made, made.host)
        stream.finish()
        return made.host.copy()


def test_each_function_is_within_a_few_roundings(device, precision):
    if precision not in device.precisions:
        pytest.skip(f"{device.name} has no {precision}")
    x = np.array([np.linspace(low, high, POINTS) for *_, low, high, _ in FUNCTIONS.values()], PRECISIONS[precision])
    if device.backend == "numba":
        values = [list(map(function, row)) for row, (_, function, *_) in zip(x, FUNCTIONS.values(), strict=True)]
    else:
        values = evaluate_text(device, precision, x)
    with mpmath.workdps(30):
        for row, got, (name, (_, _, exact, _, _, allowed)) in zip(x, values, FUNCTIONS.items(), strict=True):
            wanted = [exact(mpmath.mpf(float(point))) for point in row]
            sizes = [1] * POINTS if name in ("cos", "sin", "N(x) - N(-x)") else map(abs, wanted)
            worst = max(abs(float(g) - w) / size for g, w, size in zip(got, wanted, sizes, strict=True) if size)
            assert float(worst) <= allowed * np.finfo(x.dtype).eps, name


def test_an_nvidia_gpu_earns_all_its_makers_features_and_a_cpu_none(text_device):
    if text_device.type == "gpu" and text_device.maker != "nvidia":
        pytest.skip("only NVIDIA's are known to pass")
    assert text_device.features == (tuple(offered_by("nvidia")) if text_device.type == "gpu" else ())


def test_the_coefficients_are_those_that_the_script_fits():
    script = runpy.run_path(str(ROOT / "tools/fit_polynomials.py"))
    for name, targets in script["HEADERS"].items():
        assert (ROOT / "kernels/lib" / name).read_text() == script["c_text"](*targets)
    assert (ROOT / "kernels/numba/polynomials.py").read_text() == script["python_text"]()
