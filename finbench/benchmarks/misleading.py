"""Signs that a simulated price and its standard error would mislead. Each function gives the reason, or None.

A kernel is checked against the same scheme on the same paths, so that check can't show these faults.
"""

import math

from finbench.spec import Estimate

# Chance alone puts an estimate further than this from its mean about once in a million runs.
STANDARD_ERRORS = 5
# The normal approximation to a mean errs in proportion to the items' skewness over the root of their number.
_MOST_SKEWNESS_OF_MEAN = 0.5
# A price's standard error is about this share of it when eight paths pay.
_MOST_RELATIVE_ERROR = 0.5


def few_paths_pay(price: Estimate, is_random: bool) -> str | None:
    if is_random and price.value == 0:
        return "No path paid anything, though some could. Raise the size."
    if (price.standard_error or 0) > _MOST_RELATIVE_ERROR * price.value > 0:
        return "A few paths make up the whole price, so its standard error is no guide. Raise the size."
    return None


def heavy_tail(log_variance: float, paths: int) -> str | None:
    """Whether there are too few paths for a payoff that grows with a lognormal level of this log-variance."""
    spread = math.expm1(min(log_variance, 100))
    if (spread + 3) * math.sqrt(spread / paths) <= _MOST_SKEWNESS_OF_MEAN:
        return None
    return (
        f"The payoff's tail is too heavy for {paths:,} paths: its logarithm's standard deviation is about "
        f"{math.sqrt(log_variance):.2g}, so paths too rare to be drawn carry much of the price."
    )


def outside(estimate: Estimate, low: float, high: float, source: str) -> str | None:
    """Whether the estimate is too far from the range that holds the true value. `source` says what shows that."""
    if estimate.standard_error is None:
        return None
    reach = STANDARD_ERRORS * estimate.standard_error
    if low - reach <= estimate.value <= high + reach:
        return None
    return f"The paths' mean is too {'low' if estimate.value < low else 'high'} for its standard error: {source}."
