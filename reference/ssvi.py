"""The SSVI volatility surface, from Gatheral and Jacquier, "Arbitrage-free SVI volatility surfaces" (2014).

It needs only arithmetic and square roots, so every machine gets the same bits. `moneyness` is the log of the strike
over the forward, and `at_the_money` is the total variance where that is 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

# It keeps the smile of a short expiry from narrowing without limit.
_LEAST_VARIANCE = 0.01
# A surface with less smile than this is flat, to within rounding.
_NO_SMILE = 1e-17


class Surface(NamedTuple):
    skew: Reals | float
    smile: Reals | float

    def steepness(self, at_the_money: Reals) -> Reals:
        """The paper's φ, which is the inverse of the smile's width."""
        return np.asarray(self.smile / np.sqrt(at_the_money + _LEAST_VARIANCE))

    def _terms(self, moneyness: Reals, at_the_money: Reals) -> tuple[Reals, Reals, Reals]:
        """φ, φ·k + skew, and the square root."""
        steepness = self.steepness(at_the_money)
        shifted = steepness * moneyness + self.skew
        return steepness, shifted, np.sqrt(shifted * shifted + 1 - self.skew * self.skew)

    def total_variance(self, moneyness: Reals, at_the_money: Reals) -> Reals:
        """The square of Black's volatility, times the expiry."""
        steepness, _, root = self._terms(moneyness, at_the_money)
        return np.asarray(at_the_money / 2 * (1 + self.skew * steepness * moneyness + root))

    def slope(self, moneyness: Reals, at_the_money: Reals) -> Reals:
        """The derivative of the total variance by the moneyness."""
        steepness, shifted, root = self._terms(moneyness, at_the_money)
        return np.asarray(at_the_money / 2 * steepness * (self.skew + shifted / root))

    def density_factor(self, moneyness: Reals, at_the_money: Reals) -> Reals:
        """The paper's g. The spot's density is this times a positive number, so a negative value is an arbitrage."""
        steepness, _, root = self._terms(moneyness, at_the_money)
        variance, slope = self.total_variance(moneyness, at_the_money), self.slope(moneyness, at_the_money)
        bend = at_the_money / 2 * steepness * steepness * (1 - self.skew * self.skew) / (root * root * root)
        return np.asarray(
            (1 - moneyness * slope / (2 * variance)) ** 2 - slope**2 * (1 / variance + 1 / 4) / 4 + bend / 2
        )

    def local_volatility(self, moneyness: Reals, times: Reals, volatility: Reals | float) -> Reals:
        """Dupire's, where the at-the-money volatility is the same for every expiry."""
        at_the_money = volatility * volatility * times
        steepness, shifted, root = self._terms(moneyness, at_the_money)
        # The total variance grows with `at_the_money` directly, and through φ, which falls.
        directly = self.total_variance(moneyness, at_the_money) / at_the_money
        falling = at_the_money / (at_the_money + _LEAST_VARIANCE) / 4
        growth = directly - falling * steepness * moneyness * (self.skew + shifted / root)
        return np.asarray(volatility * np.sqrt(growth / self.density_factor(moneyness, at_the_money)))

    def least_density_factor(self, most_at_the_money: float) -> float:
        """The least g at any strike, on any expiry up to the one with this variance."""
        if self.smile < _NO_SMILE:
            return 1.0
        at_the_money = most_at_the_money * np.geomspace(1e-3, 1, 32)[:, np.newaxis]
        # The smile's shape follows φ·k + skew. It bends where that is near 0, and is straight far from there.
        shifted = np.sqrt(1 - self.skew * self.skew) * np.sinh(np.linspace(-12, 12, 1201))
        moneyness = (shifted - self.skew) / self.steepness(at_the_money)
        return float(self.density_factor(moneyness, at_the_money).min())
