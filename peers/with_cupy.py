"""CuPy: on whole arrays, and fused into one kernel."""

import functools
from collections.abc import Iterator
from typing import Any

import cupy
from cupyx.scipy.special import ndtr

from peers import formulas
from peers.work import Attempt, Model, Work

_FUSED = cupy.ElementwiseKernel(
    "uint8 is_put, T spot, T strike, T expiry, T rate, T dividend, T volatility",
    "T price",
    """
    T side = is_put ? -1 : 1, deviation = volatility * sqrt(expiry), scale = side * T(0.7071067811865476);
    T d1 = (log(spot / strike) + (rate - dividend) * expiry) / deviation + T(0.5) * deviation;
    T asset = spot * exp(-dividend * expiry), cash = strike * exp(-rate * expiry);
    price = max(T(0.5) * side * (asset * (1 + erf(scale * d1)) - cash * (1 + erf(scale * (d1 - deviation)))), T(0));
    """,
    "fused_black_scholes",
)


def wait(_: object) -> None:
    cupy.cuda.get_current_stream().synchronize()


def _prices(out: Any) -> dict[str, Any]:
    return {"price": out.get()}


def entries(work: Work) -> Iterator[Attempt]:
    cupy.get_default_memory_pool().free_all_blocks()
    dtype = work.problem.real
    if work.benchmark == "black-scholes":
        is_put, *terms = (cupy.asarray(values) for values in work.inputs.values())
        yield Attempt(
            "CuPy arrays",
            lambda: formulas.black_scholes(cupy, ndtr, 1 - 2 * is_put.astype(dtype), *terms),
            _prices,
            wait,
        )
        yield Attempt("CuPy ElementwiseKernel", lambda: _FUSED(is_put, *terms), _prices, wait)
        return
    model = Model.of(work)
    generator = cupy.random.RandomState(0, cupy.cuda.curand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    ones = cupy.ones(model.steps, dtype)

    def simulate(total: Any) -> Any:
        return formulas.estimate(cupy, model, total(generator.standard_normal((model.steps, work.size), dtype)))

    for variant, total in (("sum", lambda draws: draws.sum(0)), ("summed by cuBLAS", lambda draws: ones @ draws)):
        yield Attempt("CuPy arrays", functools.partial(simulate, total), formulas.estimate_answers, wait, variant)
