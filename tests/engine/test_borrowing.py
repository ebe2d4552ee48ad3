"""An executor that works on its caller's arrays, as `price` does with a large batch."""

import numpy as np
import pytest

from finbench.jobs.case import Case
from support import launch, problem

CASE = problem("black-scholes", "fp32", 20_001)


def verdict_and_prices(executor):
    inputs, padded = CASE.inputs(0, CASE.size), CASE.size + executor.program.tile
    arrays = {c.name: np.resize(inputs[c.name], padded).astype(c.dtype("fp32")) for c in CASE.benchmark.inputs}
    arrays["price"] = np.zeros(padded, np.float32)
    executor.load(0, CASE.size, arrays, upload=False, borrow=True)
    executor.round_trip(poisoned=True)
    return executor.verify(), arrays["price"][: CASE.size]


def test_the_answers_land_in_the_callers_arrays_and_a_later_load_leaves_them_alone(device):
    with Case(CASE, device).executor(most_checked=100) as executor:
        verdict, prices = verdict_and_prices(executor)
        executor.load(7, CASE.size)
        executor.round_trip(poisoned=True)
    assert verdict.failure is None
    np.testing.assert_array_equal(prices, launch(device, CASE)[1]["price"])


def test_a_corrupt_read_fails_though_the_sample_misses_it(text_device):
    with Case(CASE, text_device).executor(most_checked=100) as executor, pytest.MonkeyPatch.context() as patch:
        stream = type(executor.context.streams[0])
        download = stream.download

        def corrupting(self, buffer, target, offset=0):
            download(self, buffer, target, offset)
            self.finish()
            target.view(np.uint32)[CASE.size // 2] ^= 1

        patch.setattr(stream, "download", corrupting)
        assert "known pattern" in verdict_and_prices(executor)[0].failure
