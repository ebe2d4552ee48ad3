"""Pricing the caller's arrays where they lie, on its own threads. Copying them to a worker would take longer."""

import functools
import itertools
import pickle
from collections.abc import Sequence

import numpy as np

from finbench.engine.executor import Executor
from finbench.engine.validation import Verdict
from finbench.hardware.host import usable_cores
from finbench.jobs.price.handover import Piece
from finbench.jobs.price.worker import pricing_executor
from finbench.threads import map_on_threads

# With fewer rows than this, a thread would spend most of its time in Python.
_FEWEST_ROWS = 2**18


def _parts(piece: Piece, count: int) -> list[Piece]:
    ends = np.linspace(0, piece.length, max(1, min(count, piece.length // _FEWEST_ROWS)) + 1, dtype=int).tolist()
    return [
        Piece(piece.first + start, stop - start, *({n: v[start:stop] for n, v in side.items()} for side in piece[2:]))
        for start, stop in itertools.pairwise(ends)
    ]


@functools.lru_cache(8)
def _executor(serial_case: bytes) -> Executor:
    executor = pricing_executor(pickle.loads(serial_case))
    # The first load changes Numba's settings for a moment, so it mustn't be left to several threads.
    executor.load(0, 1).close()
    return executor


def _price(executor: Executor, piece: Piece) -> Verdict:
    problem = executor.problem
    # Numba would compile the kernel again for each mix of arrays that are strided or read-only, so those are copied.
    inputs = {
        c.name: np.require(piece.inputs[c.name], c.dtype(problem.precision), ["C", "A", "W"])
        for c in problem.benchmark.inputs
    }
    with executor.load(piece.first, piece.length, {**inputs, **piece.outputs}, borrow=True) as chunk:
        chunk.round_trip()
        return chunk.verify(is_last=False)


def price_in_place(serial_case: bytes, pieces: Sequence[Piece]) -> Verdict:
    """Fills in the outputs. The case's kernel must run on the thread that calls it, and need no padding."""
    price = functools.partial(_price, _executor(serial_case))
    threads = usable_cores() if sum(piece.length for piece in pieces) >= 2 * _FEWEST_ROWS else 1
    parts = [part for piece in pieces for part in _parts(piece, threads // len(pieces))]
    return sum(map_on_threads(price, parts, threads) if parts[1:] else map(price, parts), Verdict())
