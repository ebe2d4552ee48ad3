import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from finbench.benchmarks.monte_carlo import PAYOFFS
from finbench.engine import sampling
from finbench.engine.estimates import from_tiles
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.reference.philox import philox
from known_values import DEFAULT_MONTE_CARLO_PRICE, OPTION_COLUMNS
from strategies import options
from support import launch, problem, validate_chunk


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)


def measured(device, case):
    if case.precision not in device.precisions:
        pytest.skip(f"{device.name} has no {case.precision}")
    return measure(Case(case, device))


@pytest.mark.slow
@given(
    option=options(),
    seed=st.integers(0, 2**64 - 1),
    size=st.integers(1, 700),
    steps=st.integers(1, 600),
    payoff=st.sampled_from(PAYOFFS),
)
def test_wide_parameters_pass_every_check(device, precision, option, seed, size, steps, payoff):
    params = dict(zip(OPTION_COLUMNS, option, strict=True))
    params |= {"type": ("call", "put")[option[0]], "strike": min(option[2], 1e12)}
    outcome = measured(device, problem("monte-carlo", precision, size, seed, steps=steps, payoff=payoff, **params))
    assert (outcome.status, outcome.reason) == ("passed", None)


@pytest.mark.parametrize(
    "params",
    [
        {"spot": 1e12, "strike": 1e-12, "type": "call", "dividend": -1, "expiry": 10, "volatility": 1},
        {"spot": 1e-12, "strike": 1e-12, "rate": 1, "dividend": 1, "expiry": 100},
        {"spot": 1e12, "strike": 1e12, "rate": -0.1, "expiry": 100, "volatility": 10},
        {"volatility": 0, "rate": 0.5, "expiry": 20, "type": "call"},
        {"expiry": 0},
    ],
)
@pytest.mark.parametrize("payoff", PAYOFFS)
def test_the_ends_of_the_ranges_pass(device, precision, params, payoff):
    outcome = measured(device, problem("monte-carlo", precision, 20_000, steps=9, payoff=payoff, **params))
    assert (outcome.status, outcome.reason) == ("passed", None)


@pytest.mark.parametrize("start", [2**31 - 100, 2**32 - 101, 10**12 - 300])
def test_path_numbers_have_64_bits(device, precision, start):
    case = problem("monte-carlo", precision, 300, steps=7)
    assert validate_chunk(case, start, *launch(device, case, start=start), "full").failure is None


@pytest.mark.parametrize("payoff", PAYOFFS)
def test_the_most_steps_pass(device, payoff):
    case = problem("monte-carlo", size=1, steps=1_000_000, payoff=payoff)
    assert validate_chunk(case, 0, *launch(device, case), "full").failure is None


@pytest.mark.parametrize(("path", "low", "high"), [(48_643_752, 0, 64), (38_471_471, 2**32 - 64, 2**32)])
def test_uniforms_at_either_end_give_sound_draws(device, precision, path, low, high):
    assert low <= philox((path, 0, 0, 0), (0, 0))[0] < high
    case = problem("monte-carlo", precision, 1, steps=2, type="call", strike=1)
    assert validate_chunk(case, path, *launch(device, case, start=path), "full").failure is None


def test_the_estimate_and_its_error_are_those_of_the_payoffs(device, precision):
    case = problem("monte-carlo", precision, 100_003, steps=8)
    columns = measured(device, case).columns
    payoffs = launch(device, case)[1]["payoff"].astype(np.float64)
    assert columns["estimate"] == pytest.approx(payoffs.mean(), rel=1e-7)
    assert columns["standard_error"] == pytest.approx(payoffs.std(ddof=1) / np.sqrt(case.size), rel=1e-6)
    assert abs(columns["estimate"] - DEFAULT_MONTE_CARLO_PRICE) < 4 * columns["standard_error"]


def test_a_small_spread_about_a_large_mean_keeps_its_digits(device):
    case = problem("monte-carlo", size=50_000, steps=1, strike=3000, volatility=0.01)
    spread = launch(device, case)[1]["payoff"].astype(np.float64).std(ddof=1)
    assert measured(device, case).columns["standard_error"] == pytest.approx(spread / np.sqrt(case.size), rel=1e-5)


def test_a_great_many_tiles_merge_to_their_values_moments():
    values = np.random.default_rng(0).exponential(size=150_001)
    zeros = np.zeros_like(values)
    moments = from_tiles(np.column_stack([zeros + 1, values, zeros, zeros])[:, None])
    assert (*moments.count, *moments.mean, *moments.deviation) == pytest.approx(
        (150_001, values.mean(), values.std(ddof=1)), 1e-12
    )
