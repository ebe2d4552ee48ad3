"""Functions of complex numbers in plain arithmetic. kernels/lib/complex.h explains each."""

import math
from typing import Any

from finbench.kernels.numba import polynomials as fits
from finbench.kernels.numba.elementary import constant, cos_sin_of_turns, exp_of_product, log_of_ratio
from finbench.kernels.numba.primitives import inlined, larger, like, polynomial, smaller


@inlined
def scaled(z: Any, factor: Any) -> Any:
    """Numba would first make the factor complex, and then multiply by its zero too."""
    return complex(z.real * factor, z.imag * factor)


@inlined
def combined(a: Any, x: Any, b: Any, y: Any) -> Any:
    """a·x + b·y, where a and b are real."""
    return scaled(x, a) + scaled(y, b)


@inlined
def complex_inverse(z: Any) -> Any:
    return scaled(z.conjugate(), like(z.real, 1) / (z.real * z.real + z.imag * z.imag))


@inlined
def complex_root(z: Any) -> Any:
    half = like(z.real, 0.5)
    real = math.sqrt(half * (math.sqrt(z.real * z.real + z.imag * z.imag) + z.real))
    return complex(real, half * z.imag / real)


@inlined
def rotation(turns: Any) -> tuple[Any, Any]:
    """The cosine and the sine of 2π·turns."""
    rounder = constant(turns, 1.5 * 2.0**23, 1.5 * 2.0**52)
    return cos_sin_of_turns(turns - ((turns + rounder) - rounder))


@inlined
def floored_exp(x: Any) -> Any:
    return exp_of_product(larger(x, like(x, -50)), like(x, 1))


@inlined
def complex_exp(z: Any) -> Any:
    cosine, sine = rotation(z.imag * like(z.imag, 0.5 / math.pi))
    return scaled(complex(cosine, sine), floored_exp(z.real))


@inlined
def angle_of(x: Any, y: Any) -> Any:
    low, high = smaller(abs(x), abs(y)), larger(abs(x), abs(y))
    turned = like(x, 1) if low > like(x, 0.41421356237309503) * high else like(x, 0)
    tangent = (low - turned * high) / (high + turned * low)
    ratio = polynomial(tangent * tangent, fits.ARCTANGENT_FP32, fits.ARCTANGENT_FP64)
    angle = turned * like(x, math.pi / 4) + tangent * ratio
    angle = like(x, math.pi / 2) - angle if abs(y) > abs(x) else angle
    return math.copysign(like(x, math.pi) - angle if x < like(x, 0) else angle, y)


@inlined
def complex_log_one_plus(z: Any) -> Any:
    one = like(z.real, 1)
    excess = z.real * (one + one + z.real) + z.imag * z.imag
    square = one + excess
    log_square = log_of_ratio(square, one) + (excess - (square - one)) / square
    return complex(like(one, 0.5) * log_square, angle_of(one + z.real, z.imag))
