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
                draw.randint(0, 1),
                delivery,
                draw.uniform(-0.01, 0.1),
                price * draw.uniform(0.95, 1.1),
            )
            rows.append((issue, maturity, settlement, *terms))
    return rows
