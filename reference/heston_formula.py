"""What is known in closed form of one asset under Heston's model."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log1p

from . import black_scholes

_POINTS = 2**17


class Variance(NamedTuple):
    first: float
    reversion: float
    long_run: float
    vol_of_vol: float
    leverage: float

    def total(self, expiry: float) -> float:
        """The mean of its integral up to the expiry."""
        lasting = -math.expm1(-self.reversion * expiry) / self.reversion
        return self.long_run * expiry + (self.first - self.long_run) * lasting


def european(
    is_put: bool, spot: float, strike: float, expiry: float, rate: float, dividend: float, v: Variance
) -> float:
    """Black and Scholes's price at the mean variance, less Lewis's integral of the two models' difference.

    The characteristic function is in the form that has no branch cut (Albrecher and others, 2007). It is rearranged so
    that nothing cancels when the vol of vol is small.
    """
    total, moneyness = v.total(expiry), math.log(spot / strike) + (rate - dividend) * expiry
    # The midpoint rule adds in the difference at log-strikes that are this far away, where it is as good as 0.
    period = 2 * abs(moneyness) + total + min(60, 200 * (math.sqrt(total) + v.vol_of_vol * expiry))
    step = 2 * math.pi / period
    u = step * (np.arange(_POINTS) + 0.5)
    square, b = u * u + 0.25, v.reversion - v.leverage * v.vol_of_vol * (0.5 + 1j * u)
    d = np.sqrt(b * b + v.vol_of_vol**2 * square)
    root, decay = -square / (b + d), np.exp(-d * expiry)
    g = v.vol_of_vol**2 * root / (b + d)
    in_long_run = root * expiry - 2 * log1p(g * (1 - decay) / (1 - g)) / v.vol_of_vol**2
    exponent = v.reversion * v.long_run * in_long_run + v.first * root * (1 - decay) / (1 - g * decay)
    difference = np.exp(1j * u * moneyness) * (np.exp(exponent) - np.exp(-square * total / 2))
    scale = strike * math.exp(moneyness / 2 - rate * expiry) / math.pi
    flat = black_scholes.price(is_put, spot, strike, expiry, rate, dividend, math.sqrt(total / expiry))
    return max(float(flat - scale * step * (difference.real / square).sum()), 0)


def explosion_time(v: Variance) -> float:
    """When the spot's variance becomes infinite, from Andersen and Piterbarg, "Moment explosions" (2007)."""
    pull = 2 * v.leverage * v.vol_of_vol - v.reversion
    discriminant = pull**2 - 2 * v.vol_of_vol**2
    root = math.sqrt(abs(discriminant))
    if discriminant < 0:
        return 2 * math.atan2(root, pull) / root
    return math.inf if pull < 0 else 2 * math.atanh(root / pull) / root if root else 2 / pull
