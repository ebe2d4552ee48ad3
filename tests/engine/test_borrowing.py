"""A chunk that works on its caller's arrays, as `price` does with a large batch."""

import numpy as np
import pytest

from finbench.jobs.case import Case
from support import launch, problem

CASE = problem("black-scholes", "fp32", 20_001)


def arrays_for(executor):
    inputs, padded = CASE.inputs(0, CASE.size), CASE.size + executor.program.tile
    arrays = {c.name: np.resize(inputs[c.name], padded).astype(c.dtype("fp32")) for c in CASE.benchmark.inputs}
    arrays["price"] = np.zeros(padded, np.float32)
    return arrays


def test_the_answers_land_in_the_callers_arrays_and_a_later_batch_leaves_them_alone(device):
    executor = Case(CASE, device).executor(most_checked=100)
    first, later = arrays_for(executor), arrays_for(executor)
    later["spot"] *= 2
    with executor.load(0, CASE.size, first, borrow=True) as chunk:
        chunk.round_trip()
        assert chunk.verify().failure is None
        chunk.refill(0, later)
        chunk.round_trip()
        assert chunk.verify().failure is None
    np.testing.assert_array_equal(first["price"][: CASE.size], launch(device, CASE)[1]["price"])
    assert not np.array_equal(first["price"], later["price"])


def test_a_corrupt_read_fails_though_the_sample_misses_it(text_device):
    executor = Case(CASE, text_device).executor(most_checked=100)
    with pytest.MonkeyPatch.context() as patch:
        stream = type(executor.context.streams[0])
        download = stream.download

        def corrupting(self, buffer, target, offset=0):
            download(self, buffer, target, offset)
            self.finish()
            target.view(np.uint32)[CASE.size // 2] ^= 1

        patch.setattr(stream, "download", corrupting)
        with executor.load(0, CASE.size, arrays_for(executor), borrow=True) as chunk:
            chunk.round_trip()
            assert "known pattern" in chunk.verify().failure
