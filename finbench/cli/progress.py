"""The progress bar. It shows only on a terminal, and leaves nothing behind."""

import contextlib
import sys
from collections.abc import Iterator

from finbench.cli import console
from finbench.counts import format_count
from finbench.isolation.child import OnStage
from finbench.jobs.case import Case
from finbench.jobs.run.runner import OnProgress


@contextlib.contextmanager
def stage_bar() -> Iterator[OnStage]:
    """A progress bar, as a function of a description and the share of the work that is done."""
    if console.is_silent or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(bar_width=12), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # Redrawing takes time from a CPU that is being measured, so it is rare.
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=1)
        yield lambda description, done: bar.update(task, completed=done, description=description)


@contextlib.contextmanager
def progress_bar(cases: int) -> Iterator[OnProgress]:
    with stage_bar() as show:

        def update(number: int, case: Case, stage: str, fraction: float) -> None:
            problem = case.problem
            what = f"{problem.benchmark.name} {problem.precision} {format_count(problem.size)} {case.device.id}"
            show(f"{number + 1}/{cases} {what}: {stage}", (number + fraction) / cases)

        yield update
