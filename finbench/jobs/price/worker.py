"""Pricing a batch of rows on a device, and checking it. This runs in the device's child process, bar `price_here`."""

import dataclasses
import pickle
import threading

from finbench.counts import ceil_div
from finbench.engine import sizing
from finbench.engine.blocks import copy_columns
from finbench.engine.chunk import Chunk
from finbench.engine.executor import Executor
from finbench.engine.validation import Verdict
from finbench.isolation.serve import report_progress
from finbench.jobs.case import Case
from finbench.spec import Columns

# An idle worker keeps a few cases' buffers, up to this size in all: on a GPU, allocating outlasts a batch.
_MOST_KEPT_BYTES = 256 * 2**20
_MOST_KEPT_CASES = 8
# Every row of a call this small is compared with the reference. Of a larger one, this share is, and no fewer than this.
_SMALL_CALL_ROWS, _ROWS_PER_CHECKED_ROW, _FEWEST_CHECKED_ROWS = 10_000, 250, 2_000
# A batch this long is priced where its caller put it, if spare rows follow it that can pad it to whole tiles.
IN_PLACE_ROWS, SPARE_ROWS = 2**15, 2**13


def pricing_executor(case: Case) -> Executor:
    rows = case.problem.size
    checked = rows if rows <= _SMALL_CALL_ROWS else max(_FEWEST_CHECKED_ROWS, ceil_div(rows, _ROWS_PER_CHECKED_ROW))
    return case.executor(use_processes=False, most_checked=checked)


class _KeptCase:
    """A case's compiled code and its latest chunk, which the next batch can use again."""

    def __init__(self, case: Case) -> None:
        self._executor = pricing_executor(case)
        self.chunk: Chunk | None = None
        # The most items that one launch is known to manage, and whether more were tried.
        self._launch_items, self._is_most = 0, False

    def free_buffers(self) -> None:
        if self.chunk:
            self.chunk.close()
        self.chunk = None

    def _loaded(self, first: int, count: int, columns: Columns, borrow: bool) -> Chunk:
        if self.chunk and (self.chunk.count, self.chunk.is_borrowing) == (count, borrow):
            self.chunk.refill(first, columns)
        else:
            self.free_buffers()
            self.chunk = self._executor.load(first, count, columns, borrow)
        return self.chunk

    def price(self, first: int, count: int, columns: Columns) -> Verdict:
        if not first and not self._executor.is_built_in:
            # Its source may have been edited since the last call, so it is compiled again.
            self.free_buffers()
            self._executor = dataclasses.replace(self._executor)
        executor = self._executor
        if count > self._launch_items and not self._is_most:
            self.free_buffers()
            self._launch_items = sizing.most_items(executor, count)
            self._is_most = self._launch_items < count
        verdict = Verdict()
        in_place = IN_PLACE_ROWS <= count <= self._launch_items and executor.can_borrow(count, columns)
        for start, length in sizing.cut(count, self._launch_items, executor.program.tile):
            report_progress("pricing", start / count)
            rows = columns if in_place else {name: values[start : start + length] for name, values in columns.items()}
            chunk = self._loaded(first + start, length, rows, in_place)
            chunk.round_trip()
            if (verdict := chunk.verify(verdict, is_last=False)).failure:
                break
            if not in_place:
                copy_columns({column.name: rows[column.name] for column in executor.problem.outputs}, chunk.outputs)
        return dataclasses.replace(verdict, reductions=())


_kept: dict[bytes, _KeptCase] = {}
_in_use = threading.Lock()


def price_batch(packed_case: bytes, first: int, count: int, columns: Columns) -> tuple[Columns, Verdict]:
    """Fills in the outputs among the columns, which start with `count` rows from number `first` on, and returns them.

    The case's size counts all the rows, and sizes the sample. It comes pickled, so that a repeat call spends no time on
    it at either end.
    """
    _kept[packed_case] = kept = _kept.pop(packed_case, None) or _KeptCase(pickle.loads(packed_case))
    if len(_kept) > _MOST_KEPT_CASES:
        _kept.pop(next(iter(_kept))).free_buffers()
    verdict, room = kept.price(first, count, columns), _MOST_KEPT_BYTES
    for each in reversed(_kept.values()):
        if each.chunk and (room := room - each.chunk.size_bytes) < 0:
            each.free_buffers()
    return columns, verdict


def price_here(packed_case: bytes, first: int, count: int, columns: Columns) -> Verdict | None:
    """Price a batch in the caller's own process. None if another thread has the buffers."""
    if not _in_use.acquire(blocking=False):
        return None
    try:
        return price_batch(packed_case, first, count, columns)[1]
    finally:
        _in_use.release()
