"""Checks that all of a launcher's or a port's work is on its stream, and so within the time that is measured."""

import statistics
import time

import numpy as np

from finbench.engine import sizing
from finbench.engine.audit import FAST_LAUNCHES_TO_FAIL
from finbench.engine.chunk import Chunk
from finbench.engine.validation import NEVER_WRITTEN, Verdict
from finbench.engine.workspace import POISON

# Far longer than Python takes to queue a launch.
_DELAY_S = 0.05
# A launch may take this much longer by the wall clock than its events say, beyond what a launch of one item takes.
_SLOWER_FACTOR, _SLOWER_S = 1.5, 100e-6
_FEWEST_TRIES, _MOST_TRIES = 3, 48


def _starts_in_turn(chunk: Chunk) -> Verdict:
    """Hold the stream up. Work that doesn't wait finds no inputs yet, or has its outputs overwritten."""
    chunk.withhold_inputs(_DELAY_S)
    chunk.start(poisoned=True)
    verdict = chunk.verify(is_last=False)
    rule = chunk.executor.program.rule_on_order
    return verdict.as_fault(f"{rule} When that stream was held up") if verdict.failure else Verdict()


def _ends_in_turn(chunk: Chunk) -> Verdict:
    """Work that outlasts the stream's overwrites a fill that follows it."""
    chunk.start()
    chunk.poison()
    time.sleep(_DELAY_S)
    chunk.download()
    if any((np.ascontiguousarray(values).view(np.uint8) != POISON).any() for values in chunk.outputs.values()):
        return Verdict(fault=f"{chunk.executor.program.rule_on_order} It was still writing after the stream was done.")
    return Verdict()


def _hidden_work(chunk: Chunk, least: Chunk) -> tuple[float, float] | None:
    """A launch's seconds by the wall clock and by its events, if the first are too many. `least` has one item.

    The two chunks take turns, so that they meet the same machine. Whatever its noise, honest code then fails with a
    chance of under one in 2 to the power FAST_LAUNCHES_TO_FAIL.
    """
    overheads_s, walls_s, events_s = [], [], []
    for _ in range(_MOST_TRIES):
        # Each launch by the wall clock follows one by events, which may leave the device's threads in another state.
        least.time_launch()
        overheads_s.append(least.wall_seconds())
        events_s.append(chunk.time_launch())
        walls_s.append(chunk.wall_seconds())
        wall_s, event_s = min(walls_s), statistics.median(events_s)
        too_fast = sum(_SLOWER_FACTOR * (overhead_s + event_s) + _SLOWER_S < wall_s for overhead_s in overheads_s)
        if too_fast >= FAST_LAUNCHES_TO_FAIL:
            return wall_s, event_s
        if not too_fast and len(walls_s) >= _FEWEST_TRIES:
            break
    return None


def _agrees_with_wall_clock(chunk: Chunk) -> Verdict:
    """Work that needs no inputs could be done elsewhere, and only copied on the stream. The wall clock sees it all."""
    if "events" not in chunk.executor.context.stopwatch.timer:
        return Verdict()
    with sizing.load_one_item(chunk.executor) as least:
        if not (found := _hidden_work(chunk, least)):
            return Verdict()
    times = f"{found[0]:.3g} s by the wall clock, of which the stream's events show {found[1]:.3g} s"
    rule = chunk.executor.program.rule_on_order
    return Verdict(fault=f"{rule} A launch took {times}. If Python is the cause, launch fewer kernels.")


def on_stream(chunk: Chunk) -> Verdict:
    """The first failure of an uploaded chunk, if there is one. A wrong answer comes before any fault of order."""
    chunk.time_launch()
    if failure := (verdict := chunk.verify(is_last=False)).failure:
        rule = chunk.executor.program.rule_on_outputs
        return verdict.as_fault(f"{rule} After a launch") if NEVER_WRITTEN in failure else verdict
    found = (check(chunk) for check in (_starts_in_turn, _ends_in_turn, _agrees_with_wall_clock))
    return next((verdict for verdict in found if verdict.failure), Verdict())
