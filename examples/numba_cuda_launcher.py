"""black-scholes in numba.cuda, on finbench's own buffers. It needs an NVIDIA GPU and the numba-cuda package.

finbench run black-scholes --backend cuda --plugin examples/numba_cuda_launcher.py
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from finbench.spec import Launcher, Problem

THREADS = 256
# numba-cuda 0.30 compiles nothing without this name, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)


@functools.cache
def kernel_in(real: type) -> Any:
    """A bare constant would widen fp32 to fp64, so each precision has its own."""
    zero, quarter, half, least = map(real, (0, 0.25, 0.5, 1e-30))

    @cuda.jit
    def prices(types, spots, strikes, expiries, rates, dividends, volatilities, results):
        # Columns are padded to whole tiles, so every thread has an item.
        i = cuda.grid(1)
        spot, strike, expiry, rate, dividend = spots[i], strikes[i], expiries[i], rates[i], dividends[i]
        asset, cash = spot * math.exp(-dividend * expiry), strike * math.exp(-rate * expiry)

        # N(d) is (1 + erf(d / √2)) / 2, and d / √2 is centre ± width / 4. The small addend allows for no volatility.
        width = volatilities[i] * math.sqrt(expiry + expiry) + least
        centre = (math.log(spot / strike) + (rate - dividend) * expiry) / width
        straddle = asset * math.erf(centre + quarter * width) - cash * math.erf(centre - quarter * width)
        forward = cash - asset if types[i] == 1 else asset - cash
        results[i] = max(half * (straddle + forward), zero)

    return prices


def make(problem: Problem, count: int, stream: Any) -> Callable[..., None]:
    prices, blocks = kernel_in(problem.real), math.ceil(count / THREADS)

    def launch(**buffers: Any) -> None:
        names = ("type", "spot", "strike", "expiry", "rate", "dividend", "volatility", "price")
        prices[blocks, THREADS, stream](*(buffers[name] for name in names))

    return launch


NUMBA_CUDA = Launcher(of="black-scholes", name="numba-cuda", languages=("cuda",), make=make, tile=THREADS)
