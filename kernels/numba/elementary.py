"""Exponential, logarithm, sine and cosine in plain arithmetic. kernels/lib/elementary.h explains each."""

import math
from typing import Any

import numpy as np

from finbench.kernels.numba import polynomials as fits
from finbench.kernels.numba.primitives import as_bits, as_real, by_precision, fused, inlined, like, polynomial


@inlined
def constant(model: Any, fp32: float, fp64: float) -> Any:
    """A constant that depends on the precision, in the type of `model`."""
    return like(model, by_precision(model, fp32, fp64))


@inlined
def exp_of_product(a: Any, b: Any) -> Any:
    """e^(a·b), with the digits that rounding a·b would lose."""
    x = a * b
    rounder = constant(x, 1.5 * 2.0**23 + 127, 1.5 * 2.0**52 + 1023)
    shifted = x * like(x, 1.4426950408889634) + rounder
    doublings = shifted - rounder
    whole = doublings * constant(x, -0.693359375, -6.93147180369123816490e-01)
    rest = fused(a, b, whole) - doublings * constant(x, -2.12194440e-4, 1.90821492927058770002e-10)
    bits = as_bits(shifted)
    power = as_real(like(bits, bits << by_precision(x, 23, 52)))
    value = (like(x, 1) + rest * polynomial(rest, fits.EXP_FP32, fits.EXP_FP64)) * power
    value = like(x, math.inf) if x > constant(x, 88.0, 709.0) else value
    return like(x, 0) if x < constant(x, -87.0, -708.0) else value


@inlined
def tiny(model: Any) -> Any:
    """A positive number that is negligible, but far from the subnormal numbers."""
    return constant(model, 1e-30, 1e-280)


@inlined
def exp_less_one(x: Any) -> Any:
    """e^x − 1, with full relative accuracy near 0."""
    if abs(x) < like(x, 0.35):
        return x * polynomial(x, fits.EXP_FP32, fits.EXP_FP64)
    return exp_of_product(x, like(x, 1)) - like(x, 1)


@inlined
def log_of_ratio(a: Any, b: Any) -> Any:
    """ln(a / b), for positive, normal a and b."""
    fraction_bits = by_precision(a, 23, 52)
    one = 1 << fraction_bits
    bits = as_bits(b)
    gap = like(bits, (as_bits(a) - bits + (one >> 1)) & -one)
    near = as_real(like(bits, bits + gap))
    doublings = like(a, np.int32(gap >> fraction_bits))
    s = (a - near) / (a + near)
    return doublings * like(a, 0.6931471805599453) + s * polynomial(s * s, fits.LOG_FP32, fits.LOG_FP64)


@inlined
def cos_sin_of_turns(turns: Any) -> tuple[Any, Any]:
    """The cosine and the sine of 2π·turns, for turns from −1/2 to 1/2."""
    complement = like(turns, 0.25) - abs(turns)
    square = complement * complement
    sine = math.copysign(polynomial(square, fits.COSINE_FP32, fits.COSINE_FP64), turns)
    return complement * polynomial(square, fits.SINE_FP32, fits.SINE_FP64), sine
