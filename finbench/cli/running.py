"""What `run`, `score` and `rerun` print while they run, and after."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from finbench.backends import BACKENDS
from finbench.cli import console

if TYPE_CHECKING:
    from finbench.jobs.planning.plan import Plan
    from finbench.jobs.run.runner import Runner

Show = Callable[..., None]


def _announce(plan: "Plan", show: Show) -> None:
    from finbench.selection.selector import flags_for, ranked

    console.announce(plan.warnings, plan.chosen, show)
    if plan.left_out:
        console.err(f"  left out of --backend all, with no matching device: {', '.join(plan.left_out)}")
    for device in ranked(plan.found):
        if device not in plan.chosen and not BACKENDS[device.backend].only_when_named:
            console.err(f"  also {device.id} ({device.name}): {flags_for(device, plan.found)}")


def show_cases(runner: "Runner", show: Show) -> None:
    from finbench.reporting.run_table import reason_lines, result_lines

    cases = runner.run.cases
    show(*result_lines(cases, console.width()), *reason_lines(cases, ("skipped", "failed"), console.width()))


def _show_ending(runner: "Runner", show: Show) -> None:
    from finbench.reporting.ranking import ranking_lines
    from finbench.reporting.run_table import reason_lines

    run = runner.run
    console.announce(run.warnings[len(runner.plan.warnings) :], (), console.err)
    for error in runner.errors:
        console.show_traceback(error)
    console.err(*reason_lines(run.cases, ("error",), console.width()))
    if any(case.status == "error" and case.kernel_source == "builtin" for case in run.cases):
        console.err("", "`finbench doctor` tests each device, and prints a report to attach to a bug.")
    if runner.plan.is_ranked:
        show(*ranking_lines(run.cases, console.width()))
    for message in run.write_errors:
        console.err("", *console.prose(f"error: {message}"))
    if run.record and not run.write_errors:
        console.err("", f"Saved {run.record} and .csv")


def execute(runner: "Runner", show: Show, show_results: Callable[[], None]) -> int:
    """Run the cases, show the results even if the run is interrupted, and return the exit code."""
    from finbench.cli.progress import progress_bar

    cases = runner.plan.cases
    _announce(runner.plan, show)
    try:
        with progress_bar(cases) as on_progress:
            runner.execute(on_progress)
    finally:
        if len(runner.run.cases) < len(cases):
            console.err("", f"Stopped after {len(runner.run.cases)} of {len(cases)} cases.")
        show_results()
        _show_ending(runner, show)
    return runner.run.exit_code
