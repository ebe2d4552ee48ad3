"""The formulas on whole arrays, for any library that spells them as NumPy does."""

import math
from collections.abc import Callable
from typing import Any

from peers.work import Model


def black_scholes(xp: Any, cdf: Callable[[Any], Any], side: Any, *terms: Any) -> Any:
    """`side` is 1 for a call and -1 for a put. Each option takes two calls of the normal distribution, not four."""
    spot, strike, expiry, rate, dividend, volatility = terms
    deviation = volatility * xp.sqrt(expiry)
    d1 = (xp.log(spot / strike) + (rate - dividend) * expiry) / deviation + 0.5 * deviation
    asset, cash = spot * xp.exp(-dividend * expiry), strike * xp.exp(-rate * expiry)
    return (side * (asset * cdf(side * d1) - cash * cdf(side * (d1 - deviation)))).clip(0, None)


def estimate(xp: Any, model: Model, draws: Any) -> tuple[Any, Any, Any]:
    """Each path's payoff, their mean and its standard error, from the sum of each path's draws."""
    payoff = model.discount * (model.strike - model.spot * xp.exp(model.drift + model.diffusion * draws)).clip(0, None)
    return payoff, payoff.mean(), payoff.std() / math.sqrt(len(payoff))


def estimate_answers(results: tuple[Any, Any, Any]) -> dict[str, float]:
    return {"mean": float(results[1]), "standard_error": float(results[2])}
