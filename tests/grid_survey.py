"""How near `price`'s default grids come to independent values, over the whole range of inputs that it accepts.

python tests/grid_survey.py ROWS SEED
"""

import functools
import sys
from typing import NamedTuple

import numpy as np

import finbench
from known_values import OPTION_COLUMNS
from oracles import american_values, exact_delta, exact_price
from strategies import extreme_options


def hard_options(count, seed):
    """Strikes where a grid is weakest: at the spot, near it or the forward, and just above the exercise boundary."""
    draw = np.random.default_rng(seed)
    u = draw.random((8, count))
    is_put, spot = u[6] < 0.5, 10 ** (9 * u[7] - 3)
    expiry = 10 ** np.where(u[0] < 0.5, 9 * u[1] - 7, 3 * u[1] - 1)
    volatility = 10 ** np.where(u[2] < 0.4, 6 * u[3] - 5, 2.3 * u[3] - 2)
    rates = (3 * u[4:6] - 1) * draw.choice([0, 0.01, 0.05, 0.1, 0.1, 1], (2, count))
    rate, dividend = np.maximum(rates, -9.999 / np.maximum(expiry, 1))
    deviation, z, side = volatility * np.sqrt(expiry), draw.standard_normal(count), np.where(is_put, 1, -1)

    earned, forgone = np.where(is_put, [rate, dividend], [dividend, rate])
    drift = earned - forgone - volatility**2 / 2
    decay = np.maximum((drift + np.sqrt(np.maximum(drift**2 + 2 * earned * volatility**2, 0))) / volatility**2, 1e-3)
    log_strikes = [
        0 * z,
        2 * z * deviation,
        2 * z * deviation + (rate - dividend) * expiry,
        side * (np.log1p(1 / decay) - np.abs(z) * np.minimum(deviation, 1 / decay) / 2),
        side * np.abs(z) * 1.2 * deviation,
        0.3 * z,
    ]
    strike = spot * np.exp(np.clip(np.choose(draw.integers(0, 6, count), log_strikes), -50, 50))
    return np.array([is_put, spot, np.clip(strike, 1e-9, 1e12), expiry, rate, dividend, volatility]).T


def book_of(count, seed):
    return np.vstack([extreme_options(count // 3, seed), hard_options(count - count // 3, seed)])


def allowed_errors(book, prices):
    """In the price and in delta, as the workloads' pages promise."""
    spot, deviation = book[:, 1], book[:, 6] * np.sqrt(book[:, 3])
    return np.array([np.maximum(5e-3 * prices, spot * np.maximum(1e-4 * deviation, 1e-15)), np.full(len(book), 0.01)])


@functools.cache
def true_values(count, seed, exercise):
    """The prices and the deltas. NaN where QuantLib fails, or two of its schemes differ by 30% of what is allowed."""
    book = book_of(count, seed)
    if exercise == "european":
        return np.array([(exact_price(*row), exact_delta(*row)) for row in book.tolist()]).T
    found = np.full((count, 2, 2), np.nan)
    for index, row in enumerate(book.tolist()):
        try:
            found[index] = american_values(*row)
        except RuntimeError:
            continue
    rough, fine = found.transpose(1, 2, 0)
    return np.where(np.abs(fine - rough) < 0.3 * allowed_errors(book, fine[0]), fine, np.nan)


class Findings(NamedTuple):
    # Of the rows: those that got no price, and those that got one which no independent value confirms.
    refused: int
    unconfirmed: int
    # Those further out than is promised, and the largest error over what is promised.
    wrong: int
    worst: float


def survey(name, precision, exercise, count, seed, **grid):
    book, true = book_of(count, seed), true_values(count, seed, exercise)
    inputs = dict(zip(OPTION_COLUMNS, book.T, strict=True)) | {"type": np.where(book[:, 0], "put", "call")}
    settings = {"params": {"exercise": exercise, **grid}, "precision": precision, "backend": "numba"}
    units = {"expiry": "years", "strike": "money"} | dict.fromkeys(("rate", "dividend", "volatility"), "decimal")
    got = finbench.price(name, **inputs, **settings, unit=units, skip_invalid=True)
    answers = np.array([got[output] for output in ("price", "delta") if output in got])
    is_priced, outputs = ~np.isnan(answers[0]), slice(len(answers))
    assert all(reason.startswith("can't be priced") for reason in got["invalid_reason"][~is_priced])
    ratios = (np.abs(answers - true[outputs]) / allowed_errors(book, true[0])[outputs])[:, is_priced]
    unconfirmed, wrong = (int(rows.any(axis=0).sum()) for rows in (np.isnan(ratios), ratios > 1))
    return Findings(int((~is_priced).sum()), unconfirmed, wrong, float(np.nanmax(ratios)))


if __name__ == "__main__":
    size = tuple(map(int, sys.argv[1:]))
    for name, steps in (("finite-difference", 256), ("binomial", 2048)):
        for exercise in ("american", "european"):
            print(name, exercise, "default grid as given:", survey(name, "fp64", exercise, *size, steps=steps))
            for precision in ("fp64", "fp32"):
                print(name, exercise, precision, survey(name, precision, exercise, *size), flush=True)
