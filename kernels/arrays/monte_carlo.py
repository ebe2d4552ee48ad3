"""An option's payoffs on paths of geometric Brownian motion, with a draw for every step."""

import math
from typing import Any

import numpy as np

from finbench.kernels.arrays.options import positive_part
from finbench.spec import ArrayLibrary, Launch, OnArrays, Problem


def temporary_bytes(launch: Launch) -> int:
    """The memory for the draws, and in an Asian option also for their running sums and the spots."""
    params = launch.problem.params
    arrays = 1 if params["payoff"] == "european" else 3
    return arrays * int(params["steps"]) * launch.count * launch.problem.real().itemsize


def payoffs(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    xp, precision, steps, payoff = library.xp, problem.precision, int(problem.params["steps"]), problem.params["payoff"]
    spot, strike, expiry, rate, dividend, volatility = map(
        problem.rounded, ("spot", "strike", "expiry", "rate", "dividend", "volatility")
    )
    drift, diffusion = (rate - dividend - volatility**2 / 2) * expiry, volatility * math.sqrt(expiry / steps)
    drifts = library.constant((drift * np.arange(1, steps + 1)[:, None] / steps).astype(problem.real))
    signed_discount = math.exp(-rate * expiry) * (-1 if problem.params["type"] == "put" else 1)
    growths = library.fuse(lambda drifts, walk: xp.exp(drifts + diffusion * walk))

    def simulate() -> dict[str, Any]:
        draws = library.normal((steps, count), precision)
        if payoff == "european":
            growth = growths(drifts[-1], library.sum_rows(draws))
        elif payoff == "asian":
            growth = library.sum_rows(growths(drifts, draws.cumsum(0))) / steps
        else:
            growth = growths(drifts.mean(0), library.sum_rows(draws.cumsum(0)) / steps)
        return {"payoff": positive_part(xp, signed_discount * (spot * growth - strike))}

    return simulate
