"""What the peers' simulations share."""

import math
from typing import NamedTuple

from finbench import NoDeviceError
from finbench.spec import Problem


class Model(NamedTuple):
    """The last spot is the first times exp(drift + diffusion × the sum of the draws). `side` is -1 for a put."""

    side: float
    spot: float
    strike: float
    drift: float
    diffusion: float
    discount: float


def model_of(problem: Problem) -> Model:
    if problem.params["payoff"] != "european":
        raise NoDeviceError("This peer simulates only a European payoff.")
    spot, strike, expiry, rate, dividend, volatility = map(
        problem.rounded, ("spot", "strike", "expiry", "rate", "dividend", "volatility")
    )
    drift = (rate - dividend - volatility**2 / 2) * expiry
    diffusion = volatility * math.sqrt(expiry / int(problem.params["steps"]))
    return Model(-1 if problem.params["type"] == "put" else 1, spot, strike, drift, diffusion, math.exp(-rate * expiry))
