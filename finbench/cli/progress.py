"""Progress. A bar shows only on a terminal, and leaves nothing behind."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator, Sequence

from finbench.cli import console
from finbench.counts import format_count
from finbench.isolation.child import OnStage
from finbench.jobs.case import Case
from finbench.jobs.run.runner import OnProgress

# On a large GPU, compiling, checking and sustaining a case take about as long as its launches do at this many
# operations each.
_FIXED_FLOPS = 2e12
# The time left is given once there is this much to go by.
_LEAST_ELAPSED_S = 20
_LINE_EVERY_S = 60


def _has_bar() -> bool:
    return not console.is_silent and sys.stderr.isatty()


@contextlib.contextmanager
def stage_bar() -> Iterator[OnStage]:
    """A progress bar, as a function of a description and the share of the work that is done."""
    if not _has_bar():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(bar_width=12), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # Redrawing takes time from a CPU that is being measured, so it is rare.
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=1)
        yield lambda description, done: bar.update(task, completed=done, description=description)


def time_left(elapsed_s: float, done: float) -> str:
    if elapsed_s < _LEAST_ELAPSED_S or done <= 0:
        return ""
    minutes = elapsed_s * (1 - done) / done / 60
    return f"about {minutes / 60:.0f} h left, " if minutes > 120 else f"about {max(minutes, 1):.0f} min left, "


@contextlib.contextmanager
def progress_bar(cases: Sequence[Case]) -> Iterator[OnProgress]:
    """A sustained run is long, so where there is no bar it prints a line each minute, for a batch job's log."""
    weights = [
        1 + case.problem.size * case.problem.benchmark.flops_per_item(case.problem) / _FIXED_FLOPS for case in cases
    ]
    before, start = [0, *itertools.accumulate(weights)], time.monotonic()
    prints_lines, lines = not _has_bar() and any(case.measuring.sustain for case in cases), 0
    with stage_bar() as show:

        def update(number: int, case: Case, stage: str, fraction: float) -> None:
            nonlocal lines
            problem, elapsed_s = case.problem, time.monotonic() - start
            done = (before[number] + fraction * weights[number]) / before[-1]
            what = f"{problem.benchmark.name} {problem.precision} {format_count(problem.size)} {case.device.id}"
            description = f"{time_left(elapsed_s, done)}{number + 1}/{len(cases)} {what}: {stage}"
            show(description, done)
            if prints_lines and elapsed_s // _LINE_EVERY_S > lines:
                lines = int(elapsed_s // _LINE_EVERY_S)
                console.err(description)

        yield update
