"""Fit the kernels' polynomials, and write them for C and for Numba: `python tools/fit_polynomials.py`.

Each is fitted at Chebyshev nodes, which puts it within a bit or so of the minimax polynomial.
"""

import textwrap
from collections.abc import Callable, Iterator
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
    fp32: Form | None
    fp64: Form | None
    # What an error in the polynomial is multiplied by where it is used, if that varies.
    weight: Callable[[Any], Any] | None = None

    def forms(self) -> dict[type[np.floating[Any]], Form]:
        return {real: form for real, form in ((np.float32, self.fp32), (np.float64, self.fp64)) if form}


def _distance(x: Any) -> Any:
    return 4 * (1 - x) / (1 + x)


def _tail_weight(x: Any) -> Any:
    return mpmath.exp(-(_distance(x) ** 2) / 2) / (4 + _distance(x))


def _tail(x: Any) -> Any:
    return mpmath.ncdf(-_distance(x)) / _tail_weight(x)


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

# The range reaches tan(pi / 8).
ARCTANGENT = Target(
    "arctangent",
    "atan(t) / t, with x = t^2",
    lambda x: mpmath.atan(mpmath.sqrt(x)) / mpmath.sqrt(x) if x else mpmath.mpf(1),
    Form(0, 0.1716, 5),
    Form(0, 0.1716, 11),
)

# These are for lib/quick_normal.h, where only N's absolute error matters. Past their ranges N(-d) is under an epsilon.
QUICK = (
    Target(
        "log_tail",
        "log2 N(-x)",
        lambda x: mpmath.log(mpmath.ncdf(-x), 2),
        Form(0, 5.5, 9),
        None,
        lambda x: mpmath.ncdf(-x) * mpmath.log(2),
    ),
    Target("short_tail", TARGETS[-1].formula, _tail, Form(-0.16, 1, 7), Form(-0.36, 1, 14), _tail_weight),
)
HEADERS = {
    "polynomials.h": TARGETS,
    "inverse_polynomial.h": (INVERSE,),
    "arctangent_polynomial.h": (ARCTANGENT,),
    "quick_polynomials.h": QUICK,
}


def fit(target: Target, form: Form, real: type[np.floating[Any]]) -> tuple[list[str], str]:
    """The coefficients as literals, lowest power first, and a description that gives their measured error."""
    weight, count = (target.weight, 64) if target.weight else (lambda x: 1, form.terms)
    with mpmath.workdps(60):
        nodes = [mpmath.cospi(mpmath.mpf(2 * k + 1) / (2 * count)) for k in range(count)]
        nodes = [form.low + (node + 1) * (form.high - form.low) / 2 for node in nodes]
        powers = mpmath.matrix([[weight(node) * node**power for power in range(form.terms)] for node in nodes])
        # With more nodes than terms, this is least squares.
        exact = mpmath.lu_solve(powers, mpmath.matrix([weight(node) * target.function(node) for node in nodes]))
        rounded = [real(float(c)) for c in exact]
        error = max(
            weight(x) * abs(sum(float(c) * x**power for power, c in enumerate(rounded)) - target.function(x))
            for x in mpmath.linspace(form.low, form.high, 200)
        )
    literals = [np.format_float_scientific(c, trim="0") for c in rounded]
    measured = f"{'error in N' if target.weight else 'absolute error'} {float(error):.1e}"
    return literals, f"{target.formula}, for x in [{form.low}, {form.high}]; {measured}"


def c_text(*targets: Target) -> str:
    def functions(real: type[np.floating[Any]], suffix: str) -> Iterator[str]:
        for target in (each for each in targets if real in each.forms()):
            literals, about = fit(target, target.forms()[real], real)
            rows = textwrap.indent(textwrap.fill(", ".join(literal + suffix for literal in literals), 116), "    ")
            yield f"// {about}\nCOEFFICIENTS {target.name}_terms[] = {{\n{rows}}};"
            call = f"horner(x, {target.name}_terms, {len(literals)})"
            yield f"FUNCTION real {target.name}_polynomial(real x) {{ return {call}; }}"

    fp64, fp32 = functions(np.float64, ""), functions(np.float32, "f")
    return "\n".join([f"// {NOTICE}", '#include "lib/arithmetic.h"', "#if FP64", *fp64, "#else", *fp32, "#endif", ""])


def python_text() -> str:
    lines = [f'"""Coefficients, lowest power first. {NOTICE}"""']
    for target in (*TARGETS, INVERSE, ARCTANGENT, QUICK[1]):
        for real, form in target.forms().items():
            literals, about = fit(target, form, real)
            lines += ["", f"# {about}", f"{target.name.upper()}_FP{np.finfo(real).bits} = ("]
            lines += [*(f"    {literal.replace('e+', 'e')}," for literal in literals), ")"]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    for name, targets in HEADERS.items():
        (KERNELS / "lib" / name).write_text(c_text(*targets))
    (KERNELS / "numba" / "polynomials.py").write_text(python_text())
