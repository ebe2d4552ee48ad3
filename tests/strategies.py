"""Inputs far wider than the datasets'."""

import calendar
import datetime
import random

import numpy as np
from hypothesis import strategies as st


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def options(draw):
    spot = draw(powers_of_ten(-6, 9))
    return (
        draw(st.integers(0, 1)),
        spot,
        spot * draw(st.just(1.0) | st.floats(0.5, 2) | powers_of_ten(-6, 6)),
        draw(st.just(0.0) | powers_of_ten(-9, 2) | st.floats(0, 50)),
        draw(st.floats(-0.1, 1)),
        draw(st.floats(-0.1, 1)),
        draw(st.just(0.0) | powers_of_ten(-9, 1) | st.floats(0, 5)),
    )


def wide_book(count, seed=1):
    """Many options at once, from far in the money to far out, and from no time or volatility to a great deal."""
    u = np.random.default_rng(seed).random((8, count))
    spot = 10 ** (16 * u[1] - 7)
    strike = spot * 10 ** (6 * (2 * u[2] - 1) ** 5)
    return np.array([u[0] < 0.5, spot, strike, 100 * u[3] ** 6, 0.6 * u[4] - 0.2, 0.6 * u[5] - 0.2, 10 * u[6] ** 6]).T


def _months_on(date, months, day):
    year, month = divmod(12 * date.year + date.month - 1 + months, 12)
    return datetime.date(year, month + 1, min(day, calendar.monthrange(year, month + 1)[1]))


def awkward_repos(count, seed=0):
    """Rich in month ends, 29 February, short first periods, and coupons that fall on settlement or delivery."""
    draw, day = random.Random(seed), datetime.timedelta(1)
    rows = []
    while len(rows) < count:
        frequency = draw.choice([1, 2, 2, 4, 12])
        month = datetime.date(
            draw.choice([2000, 2024, 2028, 2031, 2053, 2100, 2101]), draw.choice([2, 8, draw.randint(1, 12)]), 1
        )
        maturity = _months_on(month, 0, draw.choice([28, 29, 30, 31, draw.randint(1, 31)]))
        coupon_day = 31 if (maturity + day).day == 1 else maturity.day
        periods = draw.choice([1, 2, 3, draw.randint(1, 30 * frequency)])
        dates = [_months_on(maturity, -n * 12 // frequency, coupon_day) for n in range(periods, -1, -1)]
        issue = dates[0] + day * draw.choice([0, draw.randrange((dates[1] - dates[0]).days)])
        anywhere = issue + day * draw.randrange((maturity - issue).days)
        settlement = draw.choice(
            [
                issue,
                draw.choice(dates),
                draw.choice(dates) - day,
                anywhere,
                _months_on(anywhere, 0, 31),
                issue + day * draw.randint(0, 60),
            ]
        )
        coming = [date for date in dates if date > settlement] or [maturity]
        delivery = draw.choice([coming[0], coming[0] - day, settlement + day, settlement + day * draw.randint(1, 500)])
        if issue <= settlement < delivery < maturity:
            coupon = draw.choice([0, draw.uniform(0, 0.12), draw.uniform(0, 0.12)])
            years = (maturity - settlement).days / 365
            price = 100 * np.exp(min(years, 10) * (coupon - draw.uniform(-0.005, 0.12)))
            terms = (
                coupon,
                float(price),
                frequency,
                draw.randrange(6),
                delivery,
                draw.uniform(-0.01, 0.1),
                price * draw.uniform(0.95, 1.1),
            )
            rows.append((issue, maturity, settlement, *terms))
    return rows


def _spread(u, low, high):
    """Even in the logarithm, with a twentieth at each end."""
    return np.clip(low * (high / low) ** (1.1 * u - 0.05), low, high)


def extreme_options(count, seed=0):
    """Rows from all of the range that a book may hold."""
    draw = np.random.default_rng(seed)
    u = draw.random((9, count))
    spot = _spread(u[1], 1e-9, 1e12)
    near = np.clip(spot * np.exp(3 * (2 * u[2] - 1) ** 7), 1e-9, 1e12)
    strike = np.where(u[7] < 0.7, near, _spread(u[2], 1e-9, 1e12))
    expiry = np.where(u[8] < 0.02, 0, np.minimum(100, 110 * u[3] ** 4))
    rates = (3 * u[4:6] - 1) * draw.choice([0, 0.01, 0.1, 0.1, 1], (2, count))
    rate, dividend = np.maximum(rates, -9.999 / np.maximum(expiry, 1))
    volatility = np.where(u[8] > 0.98, 0, np.minimum(10, 11 * u[6] ** 4))
    return np.array([u[0] < 0.5, spot, strike, expiry, rate, dividend, volatility]).T


def extreme_repos(count, seed=0):
    """Awkward schedules of up to a century, with any price, coupon, rate, strike and term that a book may hold."""
    draw, rows = np.random.default_rng(seed), []
    for issue, maturity, settlement, _, _, frequency, day_count, delivery, *_ in awkward_repos(count, seed):
        u = draw.random(9).tolist()
        if u[0] < 0.1:
            maturity = _months_on(maturity, 12 * int(700 * u[0]), maturity.day)
        if u[1] < 0.3:
            delivery = settlement + datetime.timedelta(1 + int(u[2] * ((maturity - settlement).days - 1)))
        price = _spread(u[3], 0.01, 10_000)
        strike = price if u[4] < 0.3 else _spread(u[5], 0.01, 10_000)
        rate = max((3 * u[6] - 1) * draw.choice([0, 0.05, 1]), -179.9 / (delivery - settlement).days)
        coupon = u[7] * draw.choice([0, 0.01, 0.1, 0.1, 1])
        rows.append((issue, maturity, settlement, coupon, price, frequency, day_count, delivery, rate, strike))
    return rows
