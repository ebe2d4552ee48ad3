"""black-scholes in Triton, on finbench's own buffers. It needs an NVIDIA GPU, PyTorch and Triton.

finbench run black-scholes --backend cuda --plugin examples/triton_launcher.py
"""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

from finbench.spec import Launcher, Problem

TILE = 512


@triton.jit
def prices(types, spots, strikes, expiries, rates, dividends, volatilities, results, tile: tl.constexpr):
    # Columns are padded to whole tiles, so no load or store needs a mask.
    items = tl.program_id(0) * tile + tl.arange(0, tile)
    spot, strike, expiry = tl.load(spots + items), tl.load(strikes + items), tl.load(expiries + items)
    rate, dividend = tl.load(rates + items), tl.load(dividends + items)
    asset, cash = spot * tl.exp(-dividend * expiry), strike * tl.exp(-rate * expiry)

    # N(d) is (1 + erf(d / √2)) / 2, and d / √2 is centre ± width / 4. The small addend allows for no volatility.
    width = tl.load(volatilities + items) * tl.sqrt(2 * expiry) + 1e-30
    centre = (tl.log(spot / strike) + (rate - dividend) * expiry) / width
    straddle = asset * tl.erf(centre + 0.25 * width) - cash * tl.erf(centre - 0.25 * width)
    forward = tl.where(tl.load(types + items) == 1, cash - asset, asset - cash)
    tl.store(results + items, tl.maximum(0.5 * (straddle + forward), 0))


def make(problem: Problem, count: int, stream: Any) -> Callable[..., None]:
    grid, in_torch = (triton.cdiv(count, TILE),), torch.cuda.ExternalStream(int(stream.handle))

    def launch(**buffers: Any) -> None:
        names = ("type", "spot", "strike", "expiry", "rate", "dividend", "volatility", "price")
        # Triton launches on PyTorch's current stream, which must be the one that finbench times.
        with torch.cuda.stream(in_torch):
            prices[grid](*(torch.from_dlpack(buffers[name]) for name in names), tile=TILE)

    return launch


TRITON = Launcher(of="black-scholes", name="triton", languages=("cuda",), make=make, tile=TILE)
