"""On a CPU, `finbench.price` works on a large table's own arrays, in the caller's process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import ndtr

import finbench
from finbench.engine.chunk import Chunk
from finbench.jobs.price import in_place, job

# An odd number, so that no part is a whole number of vectors.
ROWS = 70_001


@pytest.fixture(autouse=True)
def _in_several_parts_and_with_no_worker(monkeypatch):
    monkeypatch.setattr(in_place, "_FEWEST_ROWS", 2**14)
    monkeypatch.setattr(in_place, "usable_cores", lambda: 3)
    monkeypatch.setattr(job, "_BRIEF_S", 0)
    monkeypatch.setattr(job.Job, "_in_worker", lambda *_: pytest.fail("The worker was used."))


def book(seed=0):
    draw = np.random.default_rng(seed).uniform
    ranges = {"spot": (50, 150), "strike": (50, 150), "expiry": (0.1, 3), "rate": (0, 0.08), "volatility": (0.1, 0.6)}
    return {name: draw(*ends, ROWS) for name, ends in ranges.items()}


def calls(spot, strike, expiry, rate, volatility):
    deviation, discounted = volatility * np.sqrt(expiry), strike * np.exp(-rate * expiry)
    upper = np.log(spot / discounted) / deviation + deviation / 2
    return spot * ndtr(upper) - discounted * ndtr(upper - deviation)


def price(columns, name="black-scholes", **options):
    return finbench.price(name, type="call", backend="numba", **columns, **options)["price"]


def read_only(values):
    values.flags.writeable = False
    return values


def misaligned(values):
    return np.frombuffer(bytearray(b"x" + values.tobytes()), np.float64, offset=1)


FORMS = {
    "as they are": lambda values: values,
    "read-only": read_only,
    "strided": lambda values: np.repeat(values, 2)[::2],
    "reversed": lambda values: values[::-1],
    "broadcast": lambda values: np.broadcast_to(values[0], ROWS),
    "misaligned": misaligned,
    "big-endian": lambda values: values.astype(">f8"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_row_is_right_and_the_callers_arrays_are_left_alone(form):
    columns = {name: FORMS[form](values) for name, values in book().items()}
    before = {name: values.copy() for name, values in columns.items()}
    np.testing.assert_allclose(price(columns), calls(**before), rtol=1e-11, atol=1e-11)
    np.testing.assert_equal(columns, before)


@pytest.mark.slow
def test_fp32_and_several_outputs_are_right_too():
    np.testing.assert_allclose(price(book(), "greeks", precision="fp32"), calls(**book()), atol=1e-4)


def test_calls_on_several_threads_keep_their_own_rows():
    books = [book(seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as threads:
        for columns, found in zip(books, threads.map(price, books), strict=True):
            np.testing.assert_allclose(found, calls(**columns), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(("rows", "value"), [(slice(None), 1.0), (slice(777, 778), np.nan)])
def test_a_wrong_answer_is_refused(monkeypatch, rows, value):
    def spoiled(chunk):
        round_trip(chunk)
        chunk.outputs["price"][rows] += value

    round_trip = Chunk.round_trip
    monkeypatch.setattr(Chunk, "round_trip", spoiled)
    with pytest.raises(finbench.ValidationError, match="gave a wrong answer"):
        price(book())
