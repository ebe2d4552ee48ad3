import math

import numpy as np
import pytest

import finbench
from finbench.errors import InputError
from finbench.spec import Estimate
from support import BENCHMARKS, cli, estimates, launch, problem, validate_chunk, verdict_of

NAME = "autocallable"
AUTOCALLABLE = BENCHMARKS[NAME]
# The note then pays min(W, 1) at expiry, and nothing else.
ONLY_A_PUT = {"coupon": 0, "call_barrier": 100, "knock_in": 100}


def assert_near(estimate, value, error_of_value=0.0):
    assert abs(estimate.value - value) < 3 * math.hypot(estimate.standard_error, error_of_value)


@pytest.fixture
def numba():
    return next(device for device in finbench.devices() if device.backend == "numba")


@pytest.mark.parametrize(("smile", "price", "error"), [(0.8, 0.8241, 0.0008), (0, 0.8600, 0.0006)])
def test_the_known_prices(numba, smile, price, error):
    case = problem(NAME, size=262_144, smile=smile)
    found = estimates(numba, case)
    assert_near(found["price"], price, error)
    assert found["price"].standard_error == pytest.approx(error, abs=0.00015)
    assert AUTOCALLABLE.why_misleading(case, found) is None
    if smile:
        assert found["life"].value * 252 == pytest.approx(419, abs=2.5)


@pytest.mark.parametrize(("moneyness", "put"), [(-0.5, 0.04156), (0, 0.17141), (0.3, 0.40079)])
def test_the_paths_give_back_the_surfaces_puts(numba, moneyness, put):
    # The dividend puts the strike, which is 1, at this moneyness. Per unit of forward, the note is a strike less a put.
    case = problem(NAME, size=200_000, assets=1, rate=0, dividend=moneyness / 3, **ONLY_A_PUT)
    assert_near(estimates(numba, case)["price"], 1 - put * math.exp(-moneyness))


@pytest.mark.parametrize(
    ("size", "params"),
    [
        (1100, {}),
        (1, {"steps": 12}),
        (1031, {"steps": 35, "correlation": -1 / 3, "knock_in": 0.9, "coupon_barrier": 1.1}),
        # Paths leave both ends of the table, and then every path is called at once.
        (700, {"steps": 50, "volatility": 2, "expiry": 2, "smile": 0.3, **ONLY_A_PUT}),
        (700, {"steps": 20, "call_barrier": 0, "coupon_barrier": 0, "knock_in": 0}),
        (300, {"steps": 30, "volatility": 2, "expiry": 30, "smile": 0, "rate": -0.2, **ONLY_A_PUT}),
        (300, {"steps": 300, "observations": 300, "volatility": 0.01, "expiry": 0.01, "smile": 5, "skew": 0.99}),
        # This surface is on the edge of arbitrage.
        (300, {"steps": 100, "observations": 1, "smile": 2.68, "correlation": 1, **ONLY_A_PUT}),
    ],
    ids=str,
)
def test_every_path_passes(device, precision, size, params):
    AUTOCALLABLE.check_params((case := problem(NAME, precision, size, 2**40 + 5, **params)).params)
    assert verdict_of(device, case).failure is None


@pytest.mark.slow
def test_an_odd_number_of_assets_passes_on_both_streams_of_draws(device):
    assert verdict_of(device, problem(NAME, size=600, steps=30, assets=7)).failure is None


@pytest.mark.parametrize("assets", [1, 2, 3, 5, 6, 8])
def test_other_numbers_of_assets_pass(numba, assets):
    assert verdict_of(numba, problem(NAME, size=600, steps=30, assets=assets)).failure is None


def test_a_path_does_not_depend_on_its_place_in_the_launch(device):
    first, case = 2**32 - 300, problem(NAME, size=1000, steps=40)
    whole, part = (launch(device, case, start=start)[1] for start in (first, first + 77))
    assert validate_chunk(case, first, {}, whole, "full").failure is None
    assert all(np.array_equal(whole[name][77:], part[name][:-77]) for name in ("payoff", "life"))


@pytest.fixture(scope="module")
def expected():
    return AUTOCALLABLE.reference(problem(NAME), np.arange(4000), {})


def test_few_paths_have_more_than_one_right_answer(expected):
    def nearest(value):
        got = dict.fromkeys(("payoff", "life"), np.full(4000, value))
        return AUTOCALLABLE.reconcile(problem(NAME), {}, expected, got)["payoff"]

    assert 0 < np.count_nonzero(nearest(-1e30) != nearest(1e30)) < 10
    assert expected["in_payoff"].max() < 3e-4


def test_a_path_on_the_call_barrier_may_be_called_or_not_but_pays_accordingly(expected):
    path = int(np.argmax(expected["life"] == 3))
    own = {name: values[[path]] for name, values in expected.items()}
    called = {"payoff": np.array([1.025 * math.exp(-0.03 / 4)]), "life": np.array([0.25])}

    def passes(barrier, got):
        case = problem(NAME, size=1, call_barrier=barrier, coupon_barrier=0)
        return validate_chunk(case, path, {}, {n: v.astype(np.float32) for n, v in got.items()}, "full").failure is None

    level = math.exp(own["worst"][0, 0])
    assert [passes(level * (1 + gap), called) for gap in (-1e-6, 1e-6, 1e-4)] == [True, True, False]
    assert not passes(level * (1 + 1e-6), called | {"payoff": called["payoff"] + 1e-5})
    assert not passes(level * (1 + 1e-6), called | {"life": np.array([0.5])})


@pytest.mark.parametrize("steps", [36, 360])
def test_throughput_and_flops_count_live_paths_even_without_an_estimate(numba, steps):
    own = problem(NAME, size=1000, steps=steps)
    (case,) = finbench.run(NAME, device=numba.id, size=1000, params={"steps": steps}).cases
    share = launch(numba, own)[1]["life"].mean(dtype=float) / 3
    assert (bool(case.estimates), 0.4 < share < 0.7) == (steps == 360, True)
    assert case.throughput * case.kernel_median_s == pytest.approx(1000 * 4 * steps * share)
    assert case.info.flops_per_item == pytest.approx(AUTOCALLABLE.flops_per_item(own) * share)


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"steps": 36}, "It needs steps=216 or more"),
        ({"steps": 216}, None),
        ({"steps": 12, "smile": 0, "volatility": 2}, None),
        ({"assets": 8}, None),
        ({"observations": 756}, None),
        ({"volatility": 0.6, "expiry": 5}, "leave the table"),
        ({"volatility": 0.05, "expiry": 1, "smile": 3}, "too narrow"),
    ],
    ids=str,
)
def test_a_scheme_that_is_too_coarse_for_its_surface_gives_no_estimate(params, reason):
    why = AUTOCALLABLE.why_misleading(problem(NAME, **params), {"price": Estimate(0.8, 0.001)})
    assert reason in why if reason else why is None


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"smile": 2.7}, "arbitrage"),
        # The table's only row is for year 15, and the arbitrage comes later.
        ({"smile": 1.85, "assets": 1, "expiry": 30, "steps": 7, "observations": 1}, "arbitrage"),
        ({"correlation": -0.34}, "below -1/3"),
        ({"steps": 11}, "at least observations"),
    ],
    ids=str,
)
def test_parameters_that_make_no_sense_are_refused(params, reason):
    with pytest.raises(InputError, match=reason):
        AUTOCALLABLE.check_params(problem(NAME, **params).params)


def test_a_surface_with_arbitrage_is_exit_2():
    result = cli(f"run {NAME} --set smile=3")
    assert (result.returncode, "butterfly arbitrage" in result.words) == (2, True)
