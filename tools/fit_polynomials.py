"""Fit the kernels' polynomials, and write them for C and for Numba: `python tools/fit_polynomials.py`.

Each is a Chebyshev interpolant, which is within a bit or so of the minimax polynomial.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath
import numpy as np

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
NOTICE = "Written by tools/fit_polynomials.py: edit that script, not this file."


@dataclass(frozen=True)
class Form:
    """A polynomial's range and length in one precision."""

    low: float
    high: float
    terms: int


@dataclass(frozen=True)
class Target:
    name: str
    formula: str
    function: Callable[[Any], Any]
    fp32: Form
    fp64: Form


def _tail(x: Any) -> Any:
    distance = 4 * (1 - x) / (1 + x)
    return mpmath.ncdf(-distance) * mpmath.exp(distance**2 / 2) * (4 + distance)


TARGETS = (
    Target(
        "exp",
        "(e^x - 1) / x",
        lambda x: mpmath.expm1(x) / x if x else mpmath.mpf(1),
        Form(-0.35, 0.35, 6),
        Form(-0.35, 0.35, 11),
    ),
    Target(
        "log",
        "ln((1 + s) / (1 - s)) / s, with x = s^2",
        lambda x: 2 * mpmath.atanh(mpmath.sqrt(x)) / mpmath.sqrt(x) if x else mpmath.mpf(2),
        Form(0, 0.0405, 4),
        Form(0, 0.0405, 8),
    ),
    Target(
        "sine",
        "sin(2 pi t) / t, with x = t^2",
        lambda x: 2 * mpmath.pi * mpmath.sinc(2 * mpmath.pi * mpmath.sqrt(x)),
        Form(0, 0.0625, 5),
        Form(0, 0.0625, 8),
    ),
    Target(
        "cosine",
        "cos(2 pi t), with x = t^2",
        lambda x: mpmath.cos(2 * mpmath.pi * mpmath.sqrt(x)),
        Form(0, 0.0625, 5),
        Form(0, 0.0625, 9),
    ),
    # The ranges reach d = 14 and d = 39, past which e^(-d^2/2) underflows.
    Target(
        "tail",
        "N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d)",
        _tail,
        Form(-0.56, 1, 10),
        Form(-0.82, 1, 22),
    ),
)


def _inverse(x: Any) -> Any:
    distance = mpmath.sqrt(-mpmath.expm1(10 - 29 / (x + mpmath.mpf("1.9"))))
    return mpmath.sqrt(2) * mpmath.erfinv(distance) / distance if abs(distance) > 1e-15 else mpmath.sqrt(mpmath.pi / 2)


# Only one kernel needs it, so it has a header of its own. Its range reaches u = 2^-33.
INVERSE = Target(
    "inverse",
    "N^-1(u) / (2u - 1), with x = 29 / (10 - ln(4u(1 - u))) - 1.9",
    _inverse,
    Form(-0.98, 1, 15),
    Form(-0.98, 1, 32),
)


def fit(target: Target, form: Form, real: type[np.floating[Any]]) -> tuple[list[str], str]:
    """The coefficients as literals, lowest power first, and a description that gives their measured error."""
    with mpmath.workdps(40):
        nodes = [mpmath.cospi(mpmath.mpf(2 * k + 1) / (2 * form.terms)) for k in range(form.terms)]
        nodes = [form.low + (node + 1) * (form.high - form.low) / 2 for node in nodes]
        powers = mpmath.matrix([[node**power for power in range(form.terms)] for node in nodes])
        rounded = [real(float(c)) for c in mpmath.lu_solve(powers, [target.function(node) for node in nodes])]
        error = max(
            abs(sum(float(c) * x**power for power, c in enumerate(rounded)) - target.function(x))
            for x in mpmath.linspace(form.low, form.high, 200)
        )
    literals = [np.format_float_scientific(c, trim="0") for c in rounded]
    return literals, f"{target.formula}, for x in [{form.low}, {form.high}]; absolute error {float(error):.1e}"


def c_text(*targets: Target) -> str:
    def functions(fp64: bool) -> list[str]:
        lines = []
        for target in targets:
            literals, about = fit(target, target.fp64, np.float64) if fp64 else fit(target, target.fp32, np.float32)
            highest, *rest = (literal + ("" if fp64 else "f") for literal in reversed(literals))
            lines += [f"// {about}", f"FUNCTION real {target.name}_polynomial(real x) {{", f"    real p = {highest};"]
            lines += [f"    p = p * x {'-' if c[0] == '-' else '+'} {c.lstrip('-')};" for c in rest]
            lines += ["    return p;", "}"]
        return lines

    return "\n".join([f"// {NOTICE}", "#if FP64", *functions(True), "#else", *functions(False), "#endif", ""])


def python_text() -> str:
    lines = [f'"""Coefficients, lowest power first. {NOTICE}"""']
    for target in (*TARGETS, INVERSE):
        for suffix, form, real in (("FP32", target.fp32, np.float32), ("FP64", target.fp64, np.float64)):
            literals, about = fit(target, form, real)
            lines += ["", f"# {about}", f"{target.name.upper()}_{suffix} = ("]
            lines += [*(f"    {literal.replace('e+', 'e')}," for literal in literals), ")"]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    (KERNELS / "lib" / "polynomials.h").write_text(c_text(*TARGETS))
    (KERNELS / "lib" / "inverse_polynomial.h").write_text(c_text(INVERSE))
    (KERNELS / "numba" / "polynomials.py").write_text(python_text())
