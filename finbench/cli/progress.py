"""The progress bar. It shows only on a terminal, and leaves nothing behind."""

import contextlib
import sys
from collections.abc import Iterator

from finbench.counts import format_count
from finbench.harness.case import Case
from finbench.harness.runner import OnProgress


@contextlib.contextmanager
def progress_bar(cases: int) -> Iterator[OnProgress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(bar_width=12), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # Redrawing takes time from a CPU that is being measured, so it is rare.
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=cases)

        def update(number: int, case: Case, stage: str, fraction: float) -> None:
            problem = case.problem
            what = f"{problem.benchmark.name} {problem.precision} {format_count(problem.size)} {case.device.id}"
            bar.update(task, completed=number + fraction, description=f"{number + 1}/{cases} {what}: {stage}")

        yield update
