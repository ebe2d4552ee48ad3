"""The Black-Scholes-Merton price, and its sensitivities."""

import math
from typing import Any

from finbench.spec import ArrayLibrary, OnArrays, Problem

# This is added to a deviation before dividing by it. If that is 0, d1 is then as good as infinite, or 0 at the forward.
LEAST_DEVIATION = 1e-30
_GREEKS = ("price", "delta", "gamma", "vega", "theta", "rho")
_PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)


def positive_part(xp: Any, x: Any) -> Any:
    """max(x, 0), written so because the libraries don't agree on `maximum` with a plain number.

    (x + |x|) / 2 won't do: a compiler that fuses x's last multiplication into the sum leaves its rounding error.
    """
    return xp.abs(x) * (x > 0)


def _formula(library: ArrayLibrary, with_greeks: bool) -> Any:
    xp = library.xp

    def formula(kind: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> Any:
        def signed(x: Any) -> Any:
            return xp.where(kind > 0, -x, x)

        deviation = volatility * xp.sqrt(expiry)
        d1 = (xp.log(spot / strike) + (rate - dividend) * expiry) / (deviation + LEAST_DEVIATION) + 0.5 * deviation
        growth, cash = xp.exp(-dividend * expiry), strike * xp.exp(-rate * expiry)
        delta = signed(growth * library.ndtr(signed(d1)))
        borrowed = signed(cash * library.ndtr(signed(d1 - deviation)))
        price = positive_part(xp, spot * delta - borrowed)
        if not with_greeks:
            return price
        density = growth * _PEAK_DENSITY * xp.exp(-0.5 * d1 * d1)
        curvature = (deviation > 0) * density / (deviation + LEAST_DEVIATION)
        theta = dividend * spot * delta - rate * borrowed - 0.5 * curvature * volatility * volatility * spot
        return price, delta, curvature / spot, spot * density * xp.sqrt(expiry), theta, expiry * borrowed

    return library.fuse(formula)


def _in_order(type: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> Any:
    return type, spot, strike, expiry, rate, dividend, volatility


def black_scholes(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    formula = _formula(library, with_greeks=False)
    return lambda **columns: {"price": formula(*_in_order(**columns))}


def greeks(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    formula = _formula(library, with_greeks=True)
    return lambda **columns: dict(zip(_GREEKS, formula(*_in_order(**columns)), strict=True))
