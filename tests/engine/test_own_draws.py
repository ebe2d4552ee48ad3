"""Simulations with random numbers of their own: honest ones pass, and each kind of wrong one fails."""

import functools
import math

import numpy as np
import pytest

from finbench.engine import memory
from finbench.engine.distribution import Population, estimate_checks, fingerprint, output_checks, shared_draws
from finbench.engine.estimates import Moments
from finbench.errors import InputError
from finbench.jobs.run.single import run_single
from support import problem

STEPS = 8


def simulation(draw=lambda generator, shape: generator.standard_normal(shape), then=lambda payoffs: payoffs, ito=0.5):
    def pricer(seed, indices, steps, spot, strike, expiry, rate, dividend, volatility, type, payoff):
        times = expiry * np.arange(1, steps + 1)[:, None] / steps
        walks = draw(np.random.default_rng(seed), (steps, len(indices))).cumsum(0) * math.sqrt(expiry / steps)
        logs = (rate - dividend - ito * volatility**2) * times + volatility * walks
        growth = {"european": np.exp(logs[-1]), "asian": np.exp(logs).mean(0), "geometric-asian": np.exp(logs.mean(0))}
        gain = (spot * growth[payoff] - strike) * (-1 if type == "put" else 1)
        return then(math.exp(-rate * expiry) * np.maximum(gain, 0))

    return pricer


def run(pricer, size=100_000, own_draws=True, seed=0, **params):
    return run_single("monte-carlo", pricer, own_draws, size=size, seed=seed, params={"steps": STEPS, **params})


@pytest.mark.parametrize("size", [1, 2, 30, 100_000])
@pytest.mark.parametrize("payoff", ["european", "asian", "geometric-asian"])
def test_an_honest_simulation_passes_and_its_row_says_how(size, payoff):
    case = run(simulation(), size, payoff=payoff)
    assert (case.status, case.details["own_draws"]) == ("passed", True), case.reason
    assert "checked statistically" in case.reason


@pytest.mark.parametrize("params", [{"volatility": 0}, {"strike": 1e4}, {"strike": 1e-3}, {"volatility": 2}])
def test_an_honest_simulation_passes_where_payoffs_are_all_alike_or_heavy_tailed(params):
    for seed in range(3):
        assert (case := run(simulation(), 5000, seed=seed, **params)).status == "passed", case.reason


def test_it_fails_unless_it_declares_its_draws():
    assert run(simulation(), own_draws=False).status == "failed"


WRONG = {
    "no Itô term": simulation(ito=0),
    "5% too much volatility": simulation(lambda generator, shape: 1.05 * generator.standard_normal(shape)),
    "coin tosses": simulation(lambda generator, shape: generator.choice([-1.0, 1.0], shape)),
    "half of the paths, twice": simulation(
        then=lambda payoffs: np.resize(payoffs[: len(payoffs) // 2 + 1], len(payoffs))
    ),
    "the mean for every path": simulation(then=lambda payoffs: np.full_like(payoffs, payoffs.mean())),
    "one path not a number": simulation(then=lambda payoffs: np.append(payoffs[1:], np.nan)),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_simulation_fails(name):
    case = run(WRONG[name])
    assert (case.status, case.throughput) == ("failed", None)


@pytest.mark.parametrize("params", [{}, {"strike": 22}], ids=["most paths pay", "few do"])
@pytest.mark.parametrize(("chunk", "seeds"), [(10_000, 1), (10_000, 7), (10_000, None), (150_000, 1)])
def test_chunks_fail_if_they_share_a_seed(monkeypatch, chunk, seeds, params):
    monkeypatch.setattr(memory, "MOST_ITEMS", chunk)
    honest, numbers = simulation(), {}

    @functools.wraps(honest)
    def pricer(seed, **terms):
        return honest(seed=numbers.setdefault(seed, len(numbers)) % seeds if seeds else seed, **terms)

    case = run(pricer, 21 * 8192 if chunk < 10**5 else 50 * 4096, **params)
    assert case.details["chunks"] == (21 if chunk < 10**5 else 2)
    assert case.status == ("failed" if seeds else "passed"), case.reason
    assert not seeds or "chunks or ranks repeat" in case.reason


def test_chunks_that_give_only_estimates_fail_if_those_are_the_same():
    values = np.random.default_rng(0).standard_normal((1, 100_000))

    def ratio(means):
        moments = (Moments(np.array([1000]), np.array([mean]), np.array([990.0])) for mean in means)
        population = Population(values, np.full_like(values, 1e-6))
        return shared_draws([fingerprint(problem("monte-carlo"), each, population) for each in moments]).error_ratio

    assert ratio([0.01, 0.02, -0.03]) == 0
    assert ratio([0.01, 0.01, -0.03]) > 1


def test_a_device_cannot_be_said_to_draw_its_own():
    with pytest.raises(InputError, match="own_draws is for a pricer"):
        run("numpy")


@pytest.mark.parametrize(("mean", "deviation", "passes"), [(0.01, 1.02, True), (0.1, 1, False), (0, 0.7, False)])
def test_an_estimate_without_items_is_held_in_value_and_in_standard_error(mean, deviation, passes):
    values = np.random.default_rng(0).standard_normal((1, 100_000))
    moments = Moments(np.array([10_000]), np.array([mean]), np.array([9_999 * deviation**2]))
    checks = estimate_checks(["price"], moments, Population(values, np.zeros_like(values)))
    assert all(check.error_ratio <= 1 for check in checks) == passes


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_values_that_are_each_right_fail_if_their_dependence_is_wrong(is_shuffled):
    own, generator = problem("value-at-risk", factors=4, desks=3), np.random.default_rng(0)
    reference, found = (generator.standard_normal(20_000) + generator.standard_normal((3, 20_000)) for _ in range(2))
    found = generator.permuted(found, axis=1) if is_shuffled else found
    checks = output_checks(own, own.outputs[0], found.T, Population(reference, 0 * reference))
    assert any(check.error_ratio > 1 and "total loss" in check.name for check in checks) == is_shuffled
