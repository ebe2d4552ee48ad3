"""A plugin: plain NumPy, on one thread. The formula on whole arrays, and normal draws summed over the steps."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from finbench.spec import ArrayFunction, ArrayLibrary, OnArrays, Problem
from peers.european import model_of


def prices(type: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> dict[str, Any]:
    side, deviation = 1 - 2.0 * type, volatility * np.sqrt(expiry)
    d1 = (np.log(spot / strike) + (rate - dividend) * expiry) / deviation + 0.5 * deviation
    asset, cash = spot * np.exp(-dividend * expiry), strike * np.exp(-rate * expiry)
    return {"price": np.maximum(side * (asset * ndtr(side * d1) - cash * ndtr(side * (d1 - deviation))), 0)}


def _payoffs(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    side, spot, strike, drift, diffusion, discount = model_of(problem)

    def simulate() -> dict[str, Any]:
        draws = np.zeros(count)
        for _ in range(int(problem.params["steps"])):
            draws += library.normal((count,), "fp64")
        return {"payoff": discount * np.maximum(side * (spot * np.exp(drift + diffusion * draws) - strike), 0)}

    return simulate


BLACK_SCHOLES = ArrayFunction(of="black-scholes", name="plain", languages=("numpy",), make=lambda *_: prices)
MONTE_CARLO = ArrayFunction(of="monte-carlo", name="plain", languages=("numpy",), make=_payoffs, own_draws=True)
