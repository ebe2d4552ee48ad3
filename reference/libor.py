"""A swaption portfolio in the LIBOR market model, from Giles and Glasserman, "Smoking adjoints" (2006).

Arrays have a row for each rate or reset, and a column for each path. This goes a reset at a time, and stores the rates
before each one for the way back.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[Any]
RATES, RESETS, TENOR, NOTIONAL = 80, 40, 0.25, 100
# Each swaption's number of periods, and its strike.
PERIODS, STRIKES = map(np.array, zip(*itertools.product((4, 8, 20, 28, 40), (0.045, 0.05, 0.055)), strict=True))


def evolve(forwards: Reals, volatilities: Reals, draws: Reals) -> list[Reals]:
    """The rates before each reset, and after the last."""
    history = [forwards]
    for n, z in enumerate(draws):
        rates, vol = history[-1].copy(), volatilities[: RATES - n - 1, np.newaxis]
        live = rates[n + 1 :]
        drift = np.cumsum(TENOR * vol * live / (1 + TENOR * live), axis=0)
        live *= np.exp(TENOR * vol * drift + vol * np.sqrt(TENOR) * z - TENOR * vol**2 / 2)
        history.append(rates)
    return history


def swaps(rates: Reals) -> tuple[Reals, Reals, Reals]:
    """The notional discounted to today, the bonds, and each swaption's swap for a notional of 1."""
    discounts = 1 / (1 + TENOR * rates)
    bonds = np.cumprod(discounts[RESETS:], axis=0)
    annuities = TENOR * np.cumsum(bonds, axis=0)
    values = 1 - bonds[PERIODS - 1] - STRIKES[:, np.newaxis] * annuities[PERIODS - 1]
    return NOTIONAL * discounts[:RESETS].prod(axis=0), bonds, values


def value(rates: Reals) -> Reals:
    notional, _, values = swaps(rates)
    return np.asarray(notional * (values * (values.real > 0)).sum(axis=0))


def swap_slopes(rates: Reals, exercised: Reals) -> Reals:
    """The derivatives of the exercised swaps' value by the rates that they span, and 0 for the others."""
    notional, bonds, _ = swaps(rates)
    periods = np.arange(1, RATES - RESETS + 1)[:, np.newaxis]
    # What the fixed legs pay at the end of each period.
    flows = ((periods == PERIODS) + TENOR * STRIKES * (periods <= PERIODS)) @ exercised
    slopes = np.zeros_like(rates)
    slopes[RESETS:] = notional * np.cumsum((flows * bonds)[::-1], axis=0)[::-1] * TENOR / (1 + TENOR * rates[RESETS:])
    return slopes


def discount_slopes(rates: Reals, amount: Reals) -> Reals:
    """The derivatives of an amount, which is already discounted to today, by the rates that discount it."""
    return np.asarray((np.arange(RATES) < RESETS)[:, np.newaxis] * -amount * TENOR / (1 + TENOR * rates))


def back(history: list[Reals], volatilities: Reals, slopes: Reals) -> Reals:
    """From derivatives by the last rates to those by the first. `slopes` may have further axes in front."""
    slopes = slopes.copy()
    for n in reversed(range(RESETS)):
        before, after, vol = history[n][n + 1 :], history[n + 1][n + 1 :], volatilities[: RATES - n - 1, np.newaxis]
        live = slopes[..., n + 1 :, :]
        through_drift = np.cumsum((TENOR * vol * after * live)[..., ::-1, :], axis=-2)[..., ::-1, :]
        live *= after / before
        live += through_drift * (TENOR * vol / (1 + TENOR * before) ** 2)
    return slopes


def rate_errors(history: list[Reals], volatilities: Reals, errors_in_draws: Reals, each_step: float) -> Reals:
    """A bound on the relative error in each last rate. Errors feed the drift, so they grow where rates are high."""
    errors = np.zeros_like(history[0])
    for n, in_draw in enumerate(errors_in_draws):
        accrual, vol = TENOR * history[n][n + 1 :], volatilities[: RATES - n - 1, np.newaxis]
        live = errors[n + 1 :]
        in_drift = np.cumsum(vol * accrual / (1 + accrual) * (live / (1 + accrual) + 2 * each_step), axis=0)
        live += each_step + vol * (TENOR * in_drift + np.sqrt(TENOR) * in_draw)
    return errors
