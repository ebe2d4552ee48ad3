import datetime
import runpy
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import csv

import finbench
from finbench.books.book import Book
from finbench.books.reading import Reading
from finbench.books.reals import RealReader
from finbench.reference import black_scholes
from finbench.tables import arrays
from oracles import exact_price
from saved_forms import EXAMPLES
from support import BENCHMARKS, ROOT

TERMS = {"type": "call", "spot": 42, "strike": 40, "expiry": 0.75, "rate": 0.04, "dividend": 0.08, "volatility": 0.35}


def price(table=None, **changes):
    return finbench.price("black-scholes", table, backend="numpy", **({} if table is not None else TERMS) | changes)


def test_scalars_and_arrays_broadcast(device, precision):
    strikes, kinds = [30, 40, 50], [["C"], ["put"]]
    got = finbench.price(
        "black-scholes", **TERMS | {"strike": strikes, "type": kinds}, device=device.id, precision=precision
    )
    expected = [[exact_price(put, 42, strike, 0.75, 0.04, 0.08, 0.35) for strike in strikes] for put in (0, 1)]
    assert got["price"].dtype == {"fp32": np.float32, "fp64": np.float64}[precision]
    np.testing.assert_allclose(got["price"], expected, rtol=0, atol=1e-4 if precision == "fp32" else 1e-12)


def test_calls_of_changing_sizes_and_several_batches_stay_right(device, monkeypatch):
    monkeypatch.setattr(arrays, "_MOST_BATCH_ROWS", 1_100_000)
    for count in (7, 9, 1_200_001, 3):
        got = finbench.price("black-scholes", **TERMS | {"spot": np.linspace(1, 42, count)}, device=device.id)["price"]
        assert got[-1] == pytest.approx(5.097547717726159, abs=1e-12)
        assert len(got) == count
        assert (np.diff(got) > -1e-12).all()


def test_batches_priced_in_place_stay_right_as_the_shared_memory_grows_and_is_reused(device):
    for count in (40_001, 300_001, 40_001, 300_001):
        terms = TERMS | {"spot": np.random.default_rng(count).uniform(20, 60, count)}
        got = finbench.price("greeks", **terms, device=device.id)
        expected = finbench.price("greeks", **terms, backend="numpy")
        assert max(np.abs(got[name] - expected[name]).max() for name in expected) < 1e-11


@pytest.mark.parametrize("batch_rows", [7, 40_000])
def test_overlapped_batches_keep_their_order_around_skipped_rows(device, batch_rows, monkeypatch):
    monkeypatch.setattr(arrays, "_MOST_BATCH_ROWS", batch_rows)
    spots = np.random.default_rng(0).uniform(-1, 60, 13 * batch_rows)
    spots[2 * batch_rows : 3 * batch_rows] = -1
    got = finbench.price("black-scholes", **TERMS | {"spot": spots}, skip_invalid=True, device=device.id)
    with np.errstate(invalid="ignore"):
        expected = black_scholes.price(False, spots, 40, 0.75, 0.04, 0.08, 0.35)
    np.testing.assert_allclose(got["price"], np.where(spots > 0, expected, np.nan), rtol=0, atol=1e-12)


def test_a_duration_is_an_expiry():
    assert price(expiry=np.timedelta64(73 * 24, "h").astype("m8[ns]")) == price(expiry=0.2)


def test_scalars_give_scalars_and_nothing_gives_nothing():
    assert price()["price"].shape == ()
    assert price(spot=[])["price"].shape == (0,)


@pytest.mark.parametrize("name", EXAMPLES)
def test_tables_give_what_their_file_does(name):
    table = csv.read_csv(EXAMPLES[name])
    expected = finbench.price(name, EXAMPLES[name], backend="numpy")
    pandas = pytest.importorskip("pandas")
    frame = table.to_pandas(date_as_object=False)
    forms = (
        table,
        table.to_batches()[0],
        table.to_pydict(),
        frame,
        frame.convert_dtypes(),
        pandas.read_csv(EXAMPLES[name]),
    )
    for form in forms:
        np.testing.assert_equal(finbench.price(name, form, backend="numpy"), expected)


def test_a_keyword_takes_the_place_of_a_column():
    assert price(pa.table({name: [value] for name, value in (TERMS | {"spot": 1}).items()}), S=42) == price(spot=[42])


def test_labels_that_differ_are_refused_and_those_that_agree_are_paired():
    pandas, xarray = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    spot, strike = pandas.Series({"A": 190, "B": 410}), pandas.Series({"B": 400, "A": 200})
    rest = {"type": "call", "expiry": 1, "rate": 0.03, "dividend": 0, "volatility": 0.2}
    forms = (
        lambda strike: price(spot=spot, strike=strike, **rest),
        lambda strike: price({"spot": spot, "strike": strike}, **rest),
        lambda strike: price(pandas.DataFrame({"spot": spot}), strike=strike, **rest),
        lambda strike: price(spot=pandas.DataFrame([spot]), strike=strike, **rest),
        lambda strike: price(spot=[190, 410], strike=[strike.sort_index(), strike], **rest),
        lambda strike: price(spot=xarray.DataArray(spot), strike=xarray.DataArray(strike), **rest),
        lambda strike: price(xarray.Dataset({"spot": spot}), strike=strike, **rest),
    )
    for form in forms:
        with pytest.raises(finbench.InputError, match="have different labels"):
            form(strike)
        assert form(strike.reindex_like(spot))["price"].ravel()[-2:] == pytest.approx([13.3392, 43.8776], abs=5e-5)
    with pytest.raises(finbench.InputError, match="different dimensions, 'spot' and 'strike'"):
        price(spot=xarray.DataArray([1, 2], dims="spot"), strike=xarray.DataArray([1, 2], dims="strike"))


def test_keywords_keep_their_documented_units_and_defaults():
    expected = exact_price(0, 42, 40, 30, 0.25, 0.96, 3.5)
    assert price(expiry=30, rate=0.25, dividend=0.96, volatility=3.5)["price"] == pytest.approx(expected, abs=1e-12)
    bond = {"maturity": "2035-02-15", "settlement": "2025-11-17", "coupon": 0.25, "clean_price": 98.5}
    assert finbench.price("bonds", **bond, backend="numpy")["accrued"] == pytest.approx(25 * 92 / 360)
    with pytest.raises(finbench.InputError, match="frequency=VALUE and day_count=VALUE"):
        finbench.price("bonds", bond, backend="numpy")


def test_a_timestamps_date_is_the_one_in_its_own_zone():
    evening = pa.chunked_array([[datetime.datetime(2021, 5, 16, 2, tzinfo=datetime.UTC)]]).cast(
        pa.timestamp("s", "-05:00")
    )
    dates = {"issue": np.datetime64("2020-05-15"), "maturity": np.datetime64("2030-05-15"), "settlement": evening}
    assert finbench.price("bonds", **dates, coupon=0.05, clean_price=100, backend="numpy")["accrued"] == [0]


def test_outcomes_are_words_and_skipped_rows_are_marked():
    terms = {"type": "call", "spot": 4127.83, "strike": 2600, "expiry": 133 / 252, "rate": 0.01}
    got = finbench.price("implied-vol", **terms, price=[1529.75, None, 1600], skip_invalid=True, backend="numpy")
    assert got["outcome"].tolist() == ["below-intrinsic", "", "ok"]
    assert got["invalid_reason"].tolist() == ["", "price is empty", ""]
    assert np.isnan(got["implied_volatility"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spot": [[1, 2], [3, -4]]}, r"index \(1, 1\): spot '-4' isn't above 0"),
        ({"spot": np.ma.array([1.0, 2.0], mask=[0, 1])}, "index 1: spot is empty"),
        ({"spot": [np.ma.array([1.0, 2.0], mask=[0, 1])] * 2}, r"index \(0, 1\): spot is empty"),
        ({"spot": [[1.0, np.ma.masked]]}, r"index \(0, 1\): spot is empty"),
        ({"spot": [1, 2], "strike": [1, 2, 3]}, r"don't broadcast together: spot \(2,\), strike \(3,\)"),
        ({"volatility": 20}, "unit={'volatility': 'percent'}"),
        ({"volatilty": 0.2}, "Did you mean volatility"),
        ({"vol": 0.2}, "also given under another name"),
        ({"type": True}, "isn't call or put"),
        ({"precision": "fp32,fp64"}, "one precision"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(finbench.InputError, match=message):
        price(**changes)


@given(
    name=st.sampled_from(list(TERMS)[1:]),
    values=st.lists(
        st.floats() | st.sampled_from([-1.0, -0.0, 1.0, 4.99, 5.0, 51.0, 1e-9, 1e12]), min_size=1, max_size=2
    )
    | st.lists(st.sampled_from([-0.5, -0.05, 0.0, 0.005, 0.05, 0.5, 2.0, 4.0, 30.0]), min_size=3, max_size=7),
)
def test_numbers_that_are_taken_as_they_are_read_the_same_as_any_others(name, values, monkeypatch):
    monkeypatch.setattr("finbench.books.reals.BLOCK_CELLS", 2)

    def read():
        sheet, _ = arrays.sheet_of(list(TERMS), dict(enumerate((TERMS | {name: np.array(values)}).values())))
        try:
            (rows,) = Book(BENCHMARKS["black-scholes"], sheet, Reading()).batches()
        except finbench.InputError as error:
            return str(error)
        return {name: column.tobytes() for name, column in rows.values.items()}

    quickly = read()
    with monkeypatch.context() as patch:
        patch.setattr(RealReader, "_as_they_are", lambda *_: None)
        assert quickly == read()


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("price_arrays.py", "implied volatility [[0.2, 0.2, 0.2], [0.2, 0.2, 0.2]]"),
        ("price_table.py", "B-001 yields 16.7293%"),
    ],
)
def test_the_examples_run(script, line, capsys):
    runpy.run_path(str(ROOT / "examples" / script))
    assert line in capsys.readouterr().out


def test_a_wrong_answer_in_the_callers_process_is_an_error_too(monkeypatch):
    monkeypatch.setattr("finbench.reference.black_scholes.price", lambda **terms: terms["spot"])
    with pytest.raises(finbench.ValidationError, match="The worst is index 1 "):
        finbench.price("black-scholes", **TERMS | {"spot": [1e-9, 42]}, backend="numba")


def test_a_few_rows_on_numba_start_no_worker_and_no_thread_pool():
    script = (
        "import finbench, numba, pytest\n"
        "from finbench.isolation import pool\n"
        f"print(finbench.price('black-scholes', **{TERMS!r}, backend='numba')['price'], len(pool._idle))\n"
        "pytest.raises(ValueError, numba.threading_layer)\n"
    )
    price, workers = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (float(price), workers) == (pytest.approx(5.097547717726159), "0")


def test_the_unread_columns_of_a_table_in_memory_are_judged_too():
    pandas = pytest.importorskip("pandas")
    odd = {
        "month": pandas.period_range("2025-01", periods=2, freq="M"),
        "sparse": pandas.arrays.SparseArray([0, 7]),
        "bucket": pandas.cut([1, 2], 2),
        "mixed": [{"a": 1}, None],
        "complex": [1j, 2j],
    }
    frame = pandas.DataFrame(TERMS | odd | {"Produkt": ["Vanilla", "Barrier"]})
    assert np.isnan(price(frame, skip_invalid=True)["price"]).tolist() == [False, True]
    assert price(TERMS | {"desks": ["a", "b"], "ragged": [[1], [1, 2]]})["price"].shape == ()
