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
from finbench.kernels.numba import complex as numba_complex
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
# The same for complex functions. A range is a rectangle, given by two corners. Numba has its own product.
COMPLEX_FUNCTIONS = {
    "product": (
        "times(z, plus(z, complex_of(z.im, z.re)))",
        None,
        lambda z: z * (z + 1j * z.conjugate()),
        -9 - 9j,
        9 + 9j,
        3,
    ),
    "inverse": ("complex_inverse(z)", numba_complex.complex_inverse, lambda z: 1 / z, -9 - 9j, 9 + 9j, 3),
    "root": ("complex_root(z)", numba_complex.complex_root, mpmath.sqrt, -900j, 900 + 900j, 3),
    # Turning the angle into turns costs a rounding that grows with it.
    "exp": ("complex_exp(z)", numba_complex.complex_exp, mpmath.exp, -49 - 7j, 9 + 7j, 3 + 7),
    "log": ("complex_log_one_plus(z)", numba_complex.complex_log_one_plus, mpmath.log1p, -0.7 - 3j, 3 + 3j, 5),
    "log near 1": (
        "complex_log_one_plus(z)",
        numba_complex.complex_log_one_plus,
        mpmath.log1p,
        -1e-5 - 1e-5j,
        1e-5 + 1e-5j,
        5,
    ),
    "angle": (
        "complex_of(angle_of(z), splat(0))",
        lambda z: numba_complex.angle_of(z.real, z.imag),
        mpmath.arg,
        -9 - 9j,
        9 + 9j,
        3,
    ),
    "rotation": (
        "rotation(z.re)",
        lambda z: complex(*numba_complex.rotation(z.real)),
        lambda z: mpmath.expjpi(2 * z.real),
        -300,
        300,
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
    return run_probe(device, precision, x, body, ("items", "normal", "quick_normal"))


def evaluate_complex_text(device, precision, parts):
    """`parts` and the result have two rows for each function: real parts, and then imaginary ones."""
    row = f"{POINTS} / VECTOR_WIDTH"
    stores = "".join(
        f"z = complex_of(x[{2 * n} * {row} + i], x[{2 * n + 1} * {row} + i]); z = {c};"
        f"y[{2 * n} * {row} + i] = z.re; y[{2 * n + 1} * {row} + i] = z.im;"
        for n, (c, *_) in enumerate(COMPLEX_FUNCTIONS.values())
    )
    body = f"KERNEL probe(INPUT(real) x, OUTPUT(real) y) {{ uint32 i = item_index(0); Complex z; {stores} }}"
    return run_probe(device, precision, parts, body, ("items", "complex"))


def run_probe(device, precision, x, body, headers):
    includes = "".join(f'#include "lib/{name}.h"\n' for name in headers)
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


def test_each_complex_function_is_within_a_few_roundings(device, precision):
    if precision not in device.precisions:
        pytest.skip(f"{device.name} has no {precision}")
    draw = np.random.default_rng(0).uniform
    ends = [([[low.real], [low.imag]], [[high.real], [high.imag]]) for *_, low, high, _ in COMPLEX_FUNCTIONS.values()]
    parts = np.array([draw(low, high, (2, POINTS)) for low, high in ends], PRECISIONS[precision])
    points = parts[:, 0] + 1j * parts[:, 1]
    made = None if device.backend == "numba" else evaluate_complex_text(device, precision, parts)
    for n, (name, (_, in_numba, exact, _, _, allowed)) in enumerate(COMPLEX_FUNCTIONS.items()):
        if made is None and in_numba is None:
            continue
        got = np.array(list(map(in_numba, points[n]))) if made is None else made[n, 0] + 1j * made[n, 1]
        with mpmath.workdps(30):
            wanted = [exact(mpmath.mpc(point)) for point in points[n].tolist()]
            worst = max(abs(g - w) / abs(w) for g, w in zip(got.tolist(), wanted, strict=True))
        assert float(worst) <= allowed * np.finfo(parts.dtype).eps, name


def test_an_nvidia_gpu_earns_all_its_makers_features_and_a_cpu_none(text_device):
    if text_device.type == "gpu" and text_device.maker != "nvidia":
        pytest.skip("only NVIDIA's are known to pass")
    assert text_device.features == (tuple(offered_by("nvidia")) if text_device.type == "gpu" else ())


def test_the_coefficients_are_those_that_the_script_fits():
    script = runpy.run_path(str(ROOT / "tools/fit_polynomials.py"))
    for name, targets in script["HEADERS"].items():
        assert (ROOT / "kernels/lib" / name).read_text() == script["c_text"](*targets)
    assert (ROOT / "kernels/numba/polynomials.py").read_text() == script["python_text"]()
