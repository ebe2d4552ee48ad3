"""The standard normal distribution N, as N(-|d|) = gaussian(d) · tail_ratio(d)."""

from typing import Any

from finbench.kernels.numba import polynomials as fits
from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.primitives import inlined, like, polynomial


@inlined
def gaussian(d: Any) -> Any:
    return exp_of_product(d, like(d, -0.5) * d)


@inlined
def tail_ratio(d: Any) -> Any:
    t = like(d, 1) / (like(d, 4) + abs(d))
    return t * polynomial(like(d, 8) * t - like(d, 1), fits.TAIL_FP32, fits.TAIL_FP64)


@inlined
def times_normal_cdf(amount: Any, density: Any, d: Any) -> Any:
    """amount · N(d), given density = amount · gaussian(d)."""
    tail = density * tail_ratio(d)
    return amount - tail if d > like(d, 0) else tail


@inlined
def times_quick_cdf(amount: Any, density: Any, d: Any) -> Any:
    """amount · N(d), given density = amount · gaussian(d). It is faster than times_normal_cdf.

    The error in N is an absolute epsilon, so the far tail loses its digits.
    """
    t = like(d, 1) / (like(d, 4) + abs(d))
    tail = density * t * polynomial(like(d, 8) * t - like(d, 1), fits.SHORT_TAIL_FP32, fits.SHORT_TAIL_FP64)
    return amount - tail if d > like(d, 0) else tail
