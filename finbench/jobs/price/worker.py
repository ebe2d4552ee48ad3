"""Pricing a batch of rows on a device, and checking it. This runs in the device's child process."""

import pickle

import numpy as np

from finbench.engine import chunks
from finbench.engine.validation import Verdict
from finbench.isolation.serve import report_progress
from finbench.jobs.case import Case
from finbench.spec import Columns

# An idle worker keeps a few cases' buffers, up to this size each: on a GPU, allocating outlasts a small batch.
_MOST_KEPT_BYTES = 64 * 2**20
_MOST_PRICERS = 8


class _Pricer:
    def __init__(self, case: Case) -> None:
        self.executor = case.executor(use_processes=False)
        # The most items that one launch is known to manage, and whether more were tried.
        self._launch_items, self._is_most = 0, False

    def price(self, first: int, inputs: Columns) -> tuple[Columns, Verdict]:
        executor, problem, count = self.executor, self.executor.problem, len(next(iter(inputs.values())))
        if not first and not executor.is_built_in:
            # Its source may have been edited since the last call.
            executor.release()
            executor.switch(problem, executor.references)
        if count > self._launch_items and not self._is_most:
            self._launch_items = executor.most_items(count)
            self._is_most = self._launch_items < count
        outputs = {
            column.name: np.empty((count, *column.shape_in(problem)), column.dtype(problem.precision))
            for column in problem.outputs
        }
        verdict = Verdict()
        for start, length in chunks.cut(count, self._launch_items, executor.program.tile):
            report_progress("pricing", start / count)
            rows = slice(start, start + length)
            executor.load(first + start, length, {name: values[rows] for name, values in inputs.items()}, upload=False)
            executor.round_trip(poisoned=True)
            if (verdict := executor.verify(verdict, is_last=False)).failure:
                break
            for name, values in outputs.items():
                values[rows] = executor.outputs[name]
        if executor.size_bytes > _MOST_KEPT_BYTES:
            executor.release()
        return outputs, verdict


_pricers: dict[bytes, _Pricer] = {}


def price_batch(packed_case: bytes, first: int, inputs: Columns) -> tuple[Columns, Verdict]:
    """The outputs of the rows from number `first` on. The case's size counts all the rows, and sizes the sample.

    The case comes pickled, so that a repeat call spends no time on it at either end.
    """
    _pricers[packed_case] = pricer = _pricers.pop(packed_case, None) or _Pricer(pickle.loads(packed_case))
    if len(_pricers) > _MOST_PRICERS:
        _pricers.pop(next(iter(_pricers))).executor.release()
    return pricer.price(first, inputs)
