"""Signs that the autocallable's scheme is too coarse for its surface, so that its price would be another model's.

The limits are empirical. tools/autocallable_study.py measures the errors on each side of them.
"""

import math

import numpy as np
from scipy.special import ndtr

from finbench.reference.autocallable import NODE_GAP, NODES, Market, Schedule
from finbench.reference.ssvi import Surface

_MOST_STEP_ERROR = 0.012
_MOST_CELL_WIDTH = 0.4
_MOST_BEYOND_TABLE = 0.07


def step_error(market: Market, schedule: Schedule) -> float:
    """How much the local volatility changes in a step, which Euler's scheme ignores.

    φ is the smile's steepness, so the change's variance follows φ² times the step's own, and its mean follows φ.
    """
    surface, variance = Surface(market.skew, market.smile), market.at_the_money[-1] ** 2 * schedule.expiry
    first, last = surface.steepness(variance * np.array([1 / schedule.observations, 1]))
    in_step = market.at_the_money[-1] ** 2 * schedule.step_lengths.max()
    return float(in_step * first * last * (1 + 0.3 / market.smile))


def cell_width(market: Market, schedule: Schedule) -> float:
    """The gap between the table's nodes, over the width of the narrowest smile on an observation date."""
    steepness = Surface(market.skew, market.smile).steepness(market.volatility**2 * schedule.dates[1])
    return float(NODE_GAP * steepness)


def beyond_table(market: Market, schedule: Schedule) -> float:
    """The chance that the most volatile asset expires beyond the table, weighted by how far from flat it is there."""
    surface, ends = Surface(market.skew, market.smile), NODES[[0, -1]]
    variance = market.at_the_money[-1] ** 2 * schedule.expiry
    deviation = np.sqrt(surface.total_variance(ends, variance))
    # The chance of ending below a strike is the derivative of a put's price by its strike.
    d = ends / deviation + deviation / 2
    below = ndtr(d) + np.exp(-d * d / 2) / math.sqrt(2 * math.pi) * surface.slope(ends, variance) / (2 * deviation)
    return float((below[0] + 1 - below[1]) * min(market.smile, 1))


def why_too_coarse(market: Market, schedule: Schedule) -> str | None:
    if market.smile == 0:
        # Euler's steps are then exact, and so is the table beyond its ends.
        return None
    if beyond_table(market, schedule) > _MOST_BEYOND_TABLE:
        return (
            "Too many paths leave the table of local volatilities, beyond which the smile is lost. "
            "Lower volatility, expiry or smile."
        )
    if cell_width(market, schedule) > _MOST_CELL_WIDTH:
        return "The smile is too narrow for the nodes of the table of local volatilities. Lower smile."
    if (error := step_error(market, schedule)) > _MOST_STEP_ERROR:
        per_period = math.ceil(schedule.steps // schedule.observations * error / _MOST_STEP_ERROR)
        return (
            "The steps are too long for this smile, so the price would be biased. "
            f"It needs steps={per_period * schedule.observations} or more."
        )
    return None
