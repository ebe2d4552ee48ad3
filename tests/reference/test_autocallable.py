import math

import numpy as np
import pytest
from scipy.special import ndtr

from finbench.reference import autocallable
from finbench.reference.autocallable import NODES, Levels, Market, Note, Schedule
from finbench.reference.monte_carlo import four_normals
from finbench.reference.ssvi import Surface

MARKET = Market(assets=4, rate=0.03, dividend=0.01, correlation=0.5, volatility=0.25, skew=-0.6, smile=0.8)
NOTE = Note(0.025, *np.log([0.7, 1, 0.6]))
SURFACE = Surface(-0.6, 0.8)
EPSILON = 2.0**-23


def put(moneyness, time):
    """On the first asset, undiscounted and per unit of forward."""
    deviation = np.sqrt(SURFACE.total_variance(moneyness, 0.25**2 * time))
    d = moneyness / deviation + deviation / 2
    return np.exp(moneyness) * ndtr(d) - ndtr(d - deviation)


def test_the_surface_has_the_known_puts():
    assert put(np.array([-0.5, 0, 0.3]), 3) == pytest.approx([0.04156, 0.17141, 0.40079], abs=5e-6)


def test_the_table_holds_dupires_formula_on_the_surfaces_prices():
    # Row 50 serves steps 350 to 356.
    k, t, h = NODES[50:100], 353.5 / 252, 1e-3
    by_time = (put(k, t + h) - put(k, t - h)) / (2 * h)
    by_strike = (put(k + h, t) - 2 * put(k, t) + put(k - h, t)) / h**2 - (put(k + h, t) - put(k - h, t)) / (2 * h)
    table = autocallable.local_volatilities(MARKET, Schedule(3, 12, 756))
    assert table.shape == (108, 4, 128)
    assert table[50, 0, 50:100] == pytest.approx(np.sqrt(2 * by_time / by_strike), rel=1e-4)


def test_uneven_periods_keep_their_dates():
    schedule = Schedule(3, 4, 10)
    assert schedule.steps_by_date.tolist() == [0, 3, 5, 8, 10]
    assert schedule.step_lengths == pytest.approx([0.25, 0.375, 0.25, 0.375])
    assert schedule.row_times == pytest.approx([1, 2.5])


@pytest.mark.parametrize(("assets", "correlation"), [(1, -1), (2, 1), (4, 0.5), (5, -0.25), (8, 0)])
def test_the_mixed_draws_have_the_correlation(assets, correlation):
    own, common = MARKET._replace(assets=assets, correlation=correlation).mixing
    root = own * np.eye(assets) + common
    np.testing.assert_allclose(root @ root.T, np.where(np.eye(assets), 1, correlation), atol=1e-15)


def by_the_docs(path, assets=5, steps=23, observations=6):
    """A path's payoff and life, one number at a time, with the other parameters at their defaults."""
    ends = [math.floor(n * steps / observations + 0.5) for n in range(observations + 1)]
    times = np.interp(range(steps + 1), ends, np.linspace(0, 3, observations + 1))
    k, paid, unpaid, is_knocked_in = np.zeros(assets), 0, 0, False
    for step in range(steps):
        dt, first = times[step + 1] - times[step], step // 7 * 7
        middle = (times[first] + times[min(first + 7, steps)]) / 2
        z = np.array(four_normals(9, path, step, 0) + four_normals(9, path, step, 1))[:assets]
        shocks = 0.5**0.5 * z + ((1 + (assets - 1) * 0.5) ** 0.5 - 0.5**0.5) * z.mean()
        for j in range(assets):
            volatility = np.interp(k[j], NODES, SURFACE.local_volatility(NODES, middle, 0.25 * (1 + j / 10)))
            k[j] += volatility * dt**0.5 * shocks[j] - volatility**2 * dt / 2
        worst, discount = math.exp(k.min() + 0.02 * times[step + 1]), math.exp(-0.03 * times[step + 1])
        is_knocked_in |= worst < 0.6
        if step + 1 in ends:
            unpaid += 0.025
            if worst >= 0.7:
                paid, unpaid = paid + discount * unpaid, 0
            if worst >= 1:
                return paid + discount, times[step + 1]
    return paid + discount * (min(worst, 1) if is_knocked_in else 1), 3


def test_the_reference_is_the_scheme_in_the_docs():
    schedule = Schedule(3, 6, 23)
    levels = autocallable.simulate(np.arange(40), 9, MARKET._replace(assets=5), schedule, NOTE, EPSILON)
    found = autocallable.outcomes(levels, 0.03, schedule, NOTE, EPSILON, every=False)
    assert len(set(found.life)) > 3
    np.testing.assert_allclose(np.transpose([found.payoff, found.life]), list(map(by_the_docs, range(40))), rtol=1e-12)


def endings(spots, lowest):
    """Each payoff and life that is allowed to a path with these yearly worst spots, if they may be out by 10⁻⁶."""
    worst = np.log([spots])
    levels = Levels(worst, np.full(worst.shape, 1e-6), np.log([[lowest]]) + np.array([-1e-6, 0, 1e-6]))
    found = autocallable.outcomes(levels, 0, Schedule(len(spots), len(spots), 99), NOTE, EPSILON, every=True)
    return sorted(set(zip(found.payoff.round(6).tolist(), found.life.round(6).tolist(), strict=True)))


@pytest.mark.parametrize(
    ("spots", "lowest", "allowed"),
    [
        ([0.65, 0.65, 0.8], 0.61, [(1.075, 3)]),
        ([0.8, 0.65, 0.65], 0.59, [(0.675, 3)]),
        ([0.5, 1.00001, 0.5], 0.5, [(1.05, 2)]),
        ([0.5, 1, 0.5], 0.5, [(0.55, 3), (1.05, 2)]),
        ([0.8, 0.7, 0.65], 0.65, [(1.025, 3), (1.05, 3)]),
        ([0.8, 0.8, 0.8], 0.6, [(0.875, 3), (1.075, 3)]),
        # There are 2⁶⁰ ways to decide these dates, but only one payoff.
        ([0.7] * 60 + [0.8], 0.7, [(2.525, 61)]),
    ],
)
def test_only_a_comparison_within_rounding_of_a_barrier_may_go_either_way(spots, lowest, allowed):
    assert endings(spots, lowest) == allowed
