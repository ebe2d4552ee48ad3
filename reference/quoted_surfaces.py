"""The quotes that Heston's model is fitted to: their expiries and strikes, and a family of surfaces to take them from.

It needs only arithmetic and square roots, so every machine gets the same bits.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .ssvi import Surface

Reals = NDArray[np.float64]

EXPIRIES = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2, 3])
# Each expiry has so many strikes, and the one with this index is the forward.
STRIKES, AT_THE_MONEY = 9, 4


def surfaces(short: ArrayLike, long: ArrayLike, skew: ArrayLike, smile: ArrayLike) -> dict[str, Reals]:
    """The moneyness and the volatility of each quote, by surface, expiry and strike.

    They are SSVI surfaces, whose at-the-money volatilities go from `short` at no time to `long` after an endless one.
    """
    a, b, skews, smiles = (np.asarray(each, float).reshape(-1, 1, 1) for each in (short, long, skew, smile))
    expiry = EXPIRIES[:, np.newaxis]
    at_the_money = expiry * (b * b + (a * a - b * b) / (1 + expiry))
    moneyness = np.sqrt(at_the_money) * np.linspace(-2, 2, STRIKES)
    variance = Surface(skews, smiles).total_variance(moneyness, at_the_money)
    return {"moneyness": moneyness, "volatility": np.sqrt(variance / expiry)}
