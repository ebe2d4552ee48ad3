import numpy as np
import pytest

from finbench.engine import memory
from finbench.engine.estimates import why_misleading
from finbench.engine.workspace import layout
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.reference import black_scholes, cva
from finbench.spec import Launch
from support import BENCHMARKS, estimates, launch, problem, verdict_of

SMALL = {"trades": 60, "assets": 4, "dates": 5}


def test_a_long_books_discounted_exposure_is_todays_value_of_the_trades_then_alive(device, precision):
    case = problem("cva", precision, 100_000, long_share=1, **SMALL)
    _, side, quantity, strike, expiry = case.tables["book"].astype(float).T
    volatility = case.tables["volatilities"].astype(float)[np.arange(60) % 4]
    today = quantity * black_scholes.price(side < 0, np.ones(60), strike, expiry, 0.03, 0, volatility)
    found, years = estimates(device, case), np.arange(1, 6)
    alive = np.array([today[expiry > year].sum() for year in years])
    for year, value in zip(years, alive * np.exp(0.03 * years), strict=True):
        mean = found[f"exposure_{year}"]
        assert abs(mean.value - value) < 4 * mean.standard_error < 0.02 * value
    loss = 0.6 * alive @ (np.exp(-0.02 * (years - 1)) - np.exp(-0.02 * years))
    assert abs(found["cva"].value - loss) < 4 * found["cva"].standard_error < 0.01 * loss


def test_trades_offset_each_other_only_within_a_netting_set():
    def exposure(sets):
        book = cva.Book(*np.array([[0, 0], sets, [1, 1], [300, -100], [1, 1], [2, 2]]))
        return cva.exposure(book, np.array([[1.5]]), 1, np.array([1e-9]), 0)[0]

    assert (exposure([0, 0]), exposure([0, 1])) == pytest.approx((100, 150))


def test_the_assets_have_their_volatilities_and_correlation():
    spots, _ = cva.spots(np.arange(40_000), 0, np.array([1.0, 2.0]), np.array([0.2, 0.4]), 0.03, 0.3, 0)
    np.testing.assert_allclose(np.cov(np.log(spots[..., 1])), [[0.08, 0.048], [0.048, 0.32]], rtol=0.05)


@pytest.mark.parametrize("size", [1, 39, 40, 41, 5003])
def test_each_pfe_is_an_exact_order_statistic(device, precision, size):
    # With so few trades most exposures are 0, so there are ties.
    case = problem("cva", precision, size, trades=3, assets=2, dates=5, long_share=0.5, netting_sets=1)
    found = estimates(device, case)
    exact = np.quantile(launch(device, case)[1]["exposure"], 0.975, axis=0, method="inverted_cdf")
    assert [found[f"pfe_{date}"].value for date in range(1, 6)] == exact.tolist()


def test_the_pfe_is_the_same_in_chunks_shorter_than_the_tail(device, monkeypatch):
    case = problem("cva", size=50_001, **SMALL)
    whole = estimates(device, case)
    monkeypatch.setattr(memory, "MOST_ITEMS", 1024)
    cut = measure(Case(case, device))
    assert (cut.reason, cut.info.chunks) == (None, 49)
    assert all(cut.info.estimates[f"pfe_{n}"].value == whole[f"pfe_{n}"].value for n in range(1, 6))


def test_a_chunks_memory_and_work_do_not_grow_with_the_case():
    text = BENCHMARKS["cva"].implementations[0]
    slots = [layout(text, Launch(problem("cva", size=size), 0, 80_000, 128))["tails"] for size in (10**6, 10**9)]
    assert [slot.shape for slot in slots] == [(20, 2488)] * 2


def test_a_quantile_that_a_chunk_may_have_cut_short_is_not_given():
    case = problem("cva", size=80, dates=1)
    parts = [{"tails": np.array([own])} for own in ([9.0, 8.0], [7.0, 6.0])]
    found = case.benchmark.estimates(case, parts)
    assert why_misleading(case, found) == "pfe_1 could not be worked out."


@pytest.mark.parametrize(
    ("size", "params"),
    [
        (130, {}),
        (300, {"trades": 9, "assets": 30, "dates": 101, "horizon": 30, "rate": 0.25}),
        (3, {"trades": 100_000, "assets": 1, "dates": 2, "long_share": 1}),
        (300, {**SMALL, "correlation": 1, "horizon": 0.01, "rate": -0.1, "hazard": 5}),
        (300, {**SMALL, "correlation": 0, "long_share": 0, "hazard": 0}),
        # Trades expire exactly on dates.
        (300, {"trades": 5, "dates": 8, "netting_sets": 200}),
        (300, {"trades": 1, "dates": 1}),
    ],
    ids=str,
)
def test_every_path_passes(device, precision, size, params):
    assert verdict_of(device, problem("cva", precision, size, 5, **params)).failure is None
