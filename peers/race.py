"""Timing every contender on one piece of work, turn about, so that the machine's drift falls on all alike."""

import math
import statistics
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from finbench.errors import describe
from peers.work import Attempt, Contender, Work, fault_in

ROUNDS = 7
# Launches go back to back for about this long, so that a launch's own delay hides behind the work.
_BATCH_S = 0.03
# Lets the last contender's threads stop spinning, and a GPU come off its power limit.
_REST_S = 0.05


@dataclass(frozen=True)
class Standing:
    contender: str
    # passed, failed (a wrong answer), skipped or error.
    status: str
    reason: str = ""
    variant: str = ""
    items: int | None = None
    # The median over the rounds of the time of one launch, and the work done in each second of that.
    seconds: float | None = None
    throughput: float | None = None


def _batch(entry: Attempt, launches: int) -> tuple[float, object]:
    """The wall seconds of each launch, and the last one's result."""
    start = time.perf_counter()
    for _ in range(launches):
        result = entry.launch()
    entry.wait(result)
    return (time.perf_counter() - start) / launches, result


def _ready(work: Work, name: str, contender: Contender) -> Iterator[tuple[Attempt, int] | Standing]:
    """Each entry that gives the right answer, with the launches in its batch; or a row that says why not."""
    try:
        for entry in contender(work):
            # The first launch compiles.
            result = _batch(entry, 1)[1]
            fault = entry.verify() if entry.verify else fault_in(work, entry.answers(result), entry.items or work.size)
            if fault:
                yield Standing(entry.contender, "failed", fault, entry.variant)
            else:
                yield entry, math.ceil(_BATCH_S / _batch(entry, 1)[0])
    except Exception as error:
        yield Standing(name, "error", describe(error)[:1000])


def race(work: Work, contenders: Mapping[str, Contender], rounds: int = ROUNDS) -> list[Standing]:
    found = [each for name, contender in contenders.items() for each in _ready(work, name, contender)]
    ready = [each for each in found if not isinstance(each, Standing)]
    samples: list[list[float]] = [[] for _ in ready]
    for _ in range(rounds):
        for (entry, launches), times in zip(ready, samples, strict=True):
            time.sleep(_REST_S)
            times.append(_batch(entry, launches)[0])
    rows = []
    for (entry, _), times in zip(ready, samples, strict=True):
        if not times:
            rows.append(Standing(entry.contender, "passed", "", entry.variant))
            continue
        items, seconds = entry.items or work.size, statistics.median(times)
        rows.append(
            Standing(
                entry.contender, "passed", "", entry.variant, items, seconds, items * work.units_per_item / seconds
            )
        )
    return [*rows, *(each for each in found if isinstance(each, Standing))]
