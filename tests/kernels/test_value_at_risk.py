import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

from finbench.benchmarks import tails
from finbench.engine import memory
from finbench.engine.estimates import why_misleading
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.reference import monte_carlo, value_at_risk
from support import estimates, launch, problem, validate_chunk, verdict_of

NAME, SMALL = "value-at-risk", {"factors": 37, "desks": 5}


def market_of(case):
    return value_at_risk.market_of(*(table.astype(float) for table in case.tables.values()))


def test_the_factors_have_a_few_strong_components_and_volatilities_of_a_few_percent():
    market = market_of(problem(NAME, "fp64"))
    assert 0.02 <= market.volatilities.min() < market.volatilities.max() <= 0.06
    shares = np.linalg.svd(market.loadings, compute_uv=False) ** 2 / np.sum(market.volatilities**2)
    assert 0.7 < shares[:4].sum() < 0.8
    assert shares[3] > 50 * shares[4]
    assert all(table.all() for table in market[:3])


def test_the_mean_loss_is_its_closed_form(device, precision):
    case = problem(NAME, precision, 400_000, factors=9, desks=5)
    loss, exact = launch(device, case)[1]["loss"].astype(float), value_at_risk.mean_losses(market_of(case))
    errors = loss.std(axis=0) / math.sqrt(len(loss))
    assert np.abs((loss.mean(axis=0) - exact) / errors).max() < 4
    assert np.abs(exact / errors).max() > 40


def test_with_one_factor_and_no_gamma_the_estimates_are_a_lognormals(device, precision):
    case = problem(NAME, precision, 400_000, factors=1, desks=4)
    case.tables["gamma"][...] = 0
    found, volatility, deltas = estimates(device, case), case.tables["loadings"].item(), case.tables["delta"][0]
    assert deltas.min() < 0 < deltas.max()
    for suffix, delta in {"": deltas.sum(), **{f"_{n}": each for n, each in enumerate(deltas, 1)}}.items():
        # A desk that is long loses most in the lowest returns.
        slope = -math.copysign(volatility, delta)
        beyond = math.exp(slope**2 / 2) * stats.norm.sf(stats.norm.ppf(0.975) - slope) / 0.025
        exact = {"var": -delta * math.expm1(slope * stats.norm.ppf(0.99)), "shortfall": -delta * (beyond - 1)}
        for name, value in exact.items():
            estimate = found[name + suffix]
            assert abs(estimate.value - value) < 4 * estimate.standard_error < 0.015 * value


@pytest.mark.parametrize("size", [100, 119, 120, 121, 5003])
def test_the_estimates_are_exact_order_statistics(device, precision, size):
    case = problem(NAME, precision, size, **SMALL)
    found, loss = estimates(device, case), launch(device, case)[1]["loss"]
    assert list(found)[:3] == ["var", "shortfall", "var_1"]
    for suffix, losses in zip(["", "_1", "_2", "_3", "_4", "_5"], [loss.cumsum(axis=1)[:, -1], *loss.T], strict=True):
        assert found[f"var{suffix}"].value == np.quantile(losses, 0.99, method="inverted_cdf")
        # With each loss 40 times over, the worst 2.5% are a whole number of them.
        worst = np.sort(losses.repeat(40).astype(float))[-size:]
        assert found[f"shortfall{suffix}"].value == pytest.approx(worst.mean(), rel=1e-14)


@pytest.mark.parametrize("size", [2000, 32_768])
def test_the_standard_errors_are_the_estimates_spread(size):
    case = problem(NAME, "fp64", size, desks=600)
    rows = np.random.default_rng(0).standard_t(12, size=(601, size))
    found = case.benchmark.estimates(case, [{"tails": tails.highest(case, rows, 0)}])
    for name in ("var", "shortfall"):
        values, errors = np.array([dataclasses.astuple(found[f"{name}_{n + 1}"]) for n in range(600)]).T
        assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_too_few_scenarios_give_no_standard_error_or_no_estimate(device):
    assert estimates(device, problem(NAME, size=1999, **SMALL))["var"].standard_error is None
    case = problem(NAME, size=99, **SMALL)
    assert "at least 100 scenarios" in why_misleading(case, estimates(device, case))


def test_the_estimates_are_the_same_in_chunks_shorter_than_the_tail(device, monkeypatch):
    case = problem(NAME, size=49_153, **SMALL)
    whole = estimates(device, case)
    monkeypatch.setattr(memory, "MOST_ITEMS", 1024)
    cut = measure(Case(case, device))
    assert (cut.reason, cut.info.chunks) == (None, 49)
    assert {name: each.value for name, each in cut.info.estimates.items()} == {n: e.value for n, e in whole.items()}


@pytest.mark.parametrize("rough", ["draws", "loadings", "returns", "delta", "gamma"])
def test_one_operand_with_only_the_11_bits_of_tf32_or_fp16_fails(rough):
    def operand(name, values):
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.rint(fraction * 2**11) / 2**11, exponent) if name == rough else values

    def failure(operand):
        tables = {name: operand(name, table) for name, table in case.tables.items()}
        draws = operand("draws", monte_carlo.normals(0, np.arange(40), 1024).astype(np.float32))
        returns = operand("returns", np.expm1(draws @ tables["loadings"]))
        loss = -(returns @ tables["delta"] + returns**2 / 2 @ tables["gamma"])
        return validate_chunk(case, 0, {}, {"loss": loss}, "full").failure

    case = problem(NAME, "fp32", 40)
    assert failure(lambda name, values: values) is None
    assert "loss" in failure(operand)


@pytest.mark.parametrize(
    ("size", "factors", "desks"),
    [(130, 1024, 256), (3001, 1, 1), (1, 2, 3), (257, 17, 129), (300, 131, 127), (3, 4096, 2), (40, 15, 2048)],
)
def test_every_scenario_passes(device, precision, size, factors, desks):
    assert verdict_of(device, problem(NAME, precision, size, 5, factors=factors, desks=desks)).failure is None
