"""finbench score"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finbench.cli import console, flags
from finbench.cli.flags import option
from finbench.errors import InputError, NoDeviceError

if TYPE_CHECKING:
    from finbench.records.reading import Record


def _show(records: Sequence["Record"], as_json: bool, precisions: Sequence[str | None] = ()) -> bool:
    """Print the scores, and return whether any device has one."""
    from finbench.reporting.score_table import score_json, score_lines
    from finbench.reporting.scores import scores_of
    from finbench.reporting.series import named_rows

    entrants = scores_of([row for row in named_rows(records) if not precisions or row.case.precision in precisions])
    if as_json:
        console.out_bytes(score_json(entrants).encode())
    else:
        console.out(*score_lines(entrants, console.width()))
    return any(score.value for entrant in entrants for score in entrant)


def _from_records(names: Sequence[str], precision: Sequence[str], as_json: bool) -> None:
    from finbench.jobs.planning.request import read_precisions
    from finbench.records.reading import read_records
    from finbench.reporting.caveats import record_caveats

    precisions, records = read_precisions(precision), read_records(names, console.note)
    console.announce(record_caveats(records), (), console.err)
    if not _show(records, as_json, precisions):
        raise InputError("No device in these records has passed the whole suite. `finbench score` runs it.")


def _run(results: str, as_json: bool, **settings: Any) -> int:
    from finbench.cli.running import execute
    from finbench.jobs.planning.request import read_request
    from finbench.jobs.run.runner import Runner
    from finbench.records.reading import record_of
    from finbench.records.suite import CASES

    request = read_request(list(CASES), implementation="default", **settings)
    runner, found = Runner(request, results, None, ["finbench", *sys.argv[1:]]), []

    def show_scores() -> None:
        found.append(_show([record_of(runner.run)], as_json) if runner.run.cases else False)

    exit_code = execute(runner, console.err if as_json else console.out, show_scores)
    return exit_code or (0 if any(found) else NoDeviceError.exit_code)


def command(
    records: Annotated[list[str] | None, typer.Argument(metavar="[RECORD_OR_DIR]", help="With --from.")] = None,
    from_records: Annotated[bool, typer.Option("--from", help="Score these records, and run nothing.")] = False,
    platform: flags.Platform = None,
    device: flags.Device = None,
    backend: flags.Backends = None,
    precision: Annotated[list[str] | None, option("LIST", "fp32 or fp64. Default: both.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    threads: flags.Threads = None,
    repeat: Annotated[str | None, option("N", "Run the suite N times, which measures the drift.")] = None,
    timeout: flags.Timeout = None,
    tuned: flags.Tuned = True,
    portable: flags.Portable = False,
    label: flags.Label = None,
    results: flags.Results = "results",
    debug: console.Debug = False,
) -> None:
    """Run the whole suite, and give the device's score. An H100 scores 1,000.

    \b
      finbench score
      finbench score --platform amd --precision fp32
      finbench score --portable
      finbench score --from results
    """
    flags.refuse_repeats(sys.argv[1:])
    given = {"platform": platform, "device": device, "backend": backend or None, "threads": threads}
    given |= {"repeat": repeat, "timeout": timeout, "label": label}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if portable:
        settings["portable"] = True
    precisions = precision or ["fp32", "fp64"]
    if from_records != bool(records):
        raise InputError("To score saved records, write: finbench score --from RECORD_OR_DIR...")
    if not records:
        raise typer.Exit(_run(results, as_json, precision=precisions, tuned=tuned, **settings))
    if settings:
        raise InputError(f"--{next(iter(settings))} is for a new run, so it can't go with --from.")
    _from_records(records, precisions, as_json)
