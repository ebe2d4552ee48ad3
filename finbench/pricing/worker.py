"""Pricing a batch of rows on a device, and checking it. This runs in the device's child process, bar `price_here`."""

import functools
import pickle
import threading

import numpy as np

from finbench.backends import open_backend
from finbench.backends.base import Backend, Kernel
from finbench.benchmarks.base import Columns, Problem
from finbench.hardware.device import Device
from finbench.harness import chunks
from finbench.harness.case import Case
from finbench.harness.preparing import chunk_items
from finbench.harness.validation import Verdict, validate_chunk
from finbench.harness.workspace import Workspace
from finbench.isolation.serve import report_progress

# An idle worker keeps buffers of up to this size, since on a GPU allocating takes longer than a small batch does.
_MOST_KEPT_BYTES = 64 * 2**20


class _Pricer:
    """One kernel with one set of parameters, and the buffers of its last batch."""

    def __init__(self, backend: Backend, case: Case) -> None:
        report_progress("compiling", 0)
        self._backend = backend
        self._kernel: Kernel = backend.compile(case.problem, None, case.shape)
        self._workspace: Workspace | None = None
        # The most items that one launch is known to manage, and whether more were tried.
        self._launch_items, self._is_most = 0, False

    def _most(self, problem: Problem, count: int) -> int:
        if count > self._launch_items and not self._is_most:
            self._launch_items = chunk_items(self._backend, self._kernel, problem, count)
            self._is_most = self._launch_items < count
        return self._launch_items

    def _buffers(self, problem: Problem, count: int) -> Workspace:
        if not (self._workspace and self._workspace.resize(count)):
            self.release()
            self._workspace = Workspace(self._backend, self._kernel, problem, count)
        return self._workspace

    def release(self) -> None:
        if self._workspace:
            self._workspace.close()
            self._workspace = None

    def price(self, case: Case, first: int, inputs: Columns) -> tuple[Columns, Verdict]:
        problem, count = case.problem, len(next(iter(inputs.values())))
        outputs = {
            column.name: np.empty(count, column.dtype(problem.precision)) for column in problem.benchmark.outputs
        }
        verdict = Verdict()
        for start, length in chunks.cut(count, self._most(problem, count), self._kernel.tile):
            tick = functools.partial(report_progress, "pricing", start / count)
            tick()
            workspace = self._buffers(problem, length)
            for name, column in workspace.inputs.items():
                column[:] = inputs[name][start : start + length]
            workspace.round_trip(poisoned=True)
            verdict += validate_chunk(problem, first + start, workspace.inputs, workspace.outputs, case.validate, tick)
            if verdict.wrong:
                break
            for name, column in workspace.outputs.items():
                outputs[name][start : start + length] = column
        if count * chunks.item_bytes(problem) > _MOST_KEPT_BYTES:
            self.release()
        return outputs, verdict


_pricers: dict[tuple[object, ...], _Pricer] = {}
_MOST_PRICERS = 8
_in_use = threading.Lock()
_BRIEF_S = 0.002


_unpacked = functools.lru_cache(_MOST_PRICERS)(pickle.loads)


def _pricer_for(case: Case, backend: Backend) -> _Pricer:
    problem = case.problem
    key = (backend, case.shape, problem.benchmark.name, problem.precision, *problem.params.items())
    _pricers[key] = pricer = _pricers.pop(key, None) or _Pricer(backend, case)
    if len(_pricers) > _MOST_PRICERS:
        _pricers.pop(next(iter(_pricers))).release()
    return pricer


def price_batch(packed_case: bytes, first: int, inputs: Columns) -> tuple[Columns, Verdict]:
    """The outputs of the rows from number `first` on. The case's size counts all the rows, and sizes the sample.

    The case comes pickled, so that a repeat call spends no time on it at either end.
    """
    case: Case = _unpacked(packed_case)
    return _pricer_for(case, open_backend(case.device, case.threads)).price(case, first, inputs)


@functools.cache
def _serial_numba(device: Device) -> Backend:
    from finbench.backends.numba import NumbaBackend

    return NumbaBackend(device, threads=None)


def price_here(case: Case, inputs: Columns) -> tuple[Columns, Verdict] | None:
    """Numba has no driver to contain, and a trip to a child would take longer than a few rows do.

    None if the case isn't such a one, or if another thread has the buffers.
    """
    problem = case.problem
    is_brief = problem.size * problem.benchmark.reference_s_per_item(problem.params) < _BRIEF_S
    if case.device.backend != "numba" or not is_brief or not _in_use.acquire(blocking=False):
        return None
    try:
        return _pricer_for(case, _serial_numba(case.device)).price(case, 0, inputs)
    except Exception:
        # The child meets the same trouble, and explains it.
        return None
    finally:
        _in_use.release()
