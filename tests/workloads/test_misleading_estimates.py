"""An estimate that would mislead isn't given, though the case passes and is timed."""

import pytest

import finbench
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.reporting.run_table import result_lines
from finbench.spec import Estimate
from support import BENCHMARKS, present, problem

CALL = {"type": "call", "spot": 100, "strike": 100, "rate": 0.03, "expiry": 10, "steps": 4}
EUROPEAN = {"assets": 1, "exercise": "european", "greeks": "none"}


def outcome(name, size, **params):
    reference = next(device for device in finbench.devices() if device.backend == "numpy")
    return measure(Case(problem(name, "fp64", size, **params), reference))


@pytest.mark.parametrize(
    ("name", "size", "params", "why"),
    [
        ("monte-carlo", 400_000, {**CALL, "volatility": 2, "steps": 1}, "tail is too heavy"),
        ("monte-carlo", 2000, {**CALL, "volatility": 3}, "tail is too heavy"),
        ("monte-carlo", 2000, {**CALL, "volatility": 2, "payoff": "asian"}, "tail is too heavy"),
        ("monte-carlo", 2000, {"strike": 10, "steps": 4}, "No path paid"),
        ("monte-carlo", 2000, {"strike": 16.5, "steps": 4}, "A few paths"),
        ("monte-carlo", 2000, {**CALL, "type": "put", "volatility": 3}, "the closed form gives 74.08"),
        ("quasi-monte-carlo", 262_144, {**CALL, "volatility": 2, "payoff": "european"}, "tail is too heavy"),
        ("quasi-monte-carlo", 2048, {**CALL, "volatility": 3, "payoff": "european"}, "tail is too heavy"),
        ("quasi-monte-carlo", 2048, {"strike": 300, "steps": 4}, "No path paid"),
        ("longstaff-schwartz", 2000, {**CALL, "volatility": 0.7}, "tail is too heavy"),
        (
            "heston-greeks",
            2000,
            {**EUROPEAN, "steps": 9, "expiry": 5, "vol_of_vol": 1, "leverage": 0.8},
            "variance is infinite",
        ),
        ("heston-greeks", 20_000, {**EUROPEAN, "steps": 1, "expiry": 5, "vol_of_vol": 2}, "The steps are too long"),
        ("heston-greeks", 5000, {"assets": 1, "steps": 2, "reversion": 20}, "the vegas could be"),
        ("libor", 100, {"forward": 0.001, "greeks": "none"}, "No path paid"),
        ("cva", 100, {"assets": 1, "trades": 60, "dates": 2, "horizon": 30, "long_share": 1}, "tail is too heavy"),
    ],
    ids=str,
)
def test_a_case_is_timed_but_says_why_it_has_no_estimate(name, size, params, why):
    found = outcome(name, size, **params)
    assert (found.status, found.info.estimates, found.columns.get("estimate")) == ("passed", {}, None)
    assert found.samples_s
    assert why in found.info.no_estimate


@pytest.mark.parametrize(
    ("name", "params", "value"),
    [
        ("monte-carlo", {"steps": 4, "strike": 10, "volatility": 0}, 0),
        ("monte-carlo", {**CALL, "volatility": 0.3}, 46.28),
        ("monte-carlo", {**CALL, "type": "put", "volatility": 1}, 64.31),
        ("cva", {"trades": 20, "dates": 2, "hazard": 0}, 0),
    ],
    ids=str,
)
def test_an_estimate_that_is_sound_is_given_even_if_it_is_zero(name, params, value):
    columns = outcome(name, 5000, **params).columns
    assert abs(columns["estimate"] - value) <= 3 * columns["standard_error"]


@pytest.mark.parametrize(
    ("name", "params", "estimate", "why"),
    [
        ("longstaff-schwartz", {}, Estimate(4.46, 0.001), None),
        ("longstaff-schwartz", {}, Estimate(4.3, 0.01), "too low for its standard error: a binomial tree gives 4.47"),
        ("heston-greeks", {"steps": 20, "greeks": "none"}, Estimate(15.5, 0.06), None),
        ("heston-greeks", {"steps": 20, "greeks": "none"}, Estimate(5.5, 0.06), "too low for its standard error"),
    ],
)
def test_an_early_exercise_price_may_be_a_little_low_but_not_far(name, params, estimate, why):
    found = BENCHMARKS[name].why_misleading(problem(name, "fp64", 25_000, **params), {"price": estimate})
    assert why in found if why else found is None


def test_the_table_and_the_row_have_the_reason_and_no_number():
    run = finbench.run("monte-carlo", device=present()[-1].id, size=1000, params={**CALL, "volatility": 2})
    (case,) = run.cases
    assert (run.exit_code, case.estimate, case.standard_error, case.estimates) == (0, None, None, {})
    assert "No estimate from 1k paths. The payoff's tail" in " ".join(result_lines(run.cases, 200))
