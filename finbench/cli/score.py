"""finbench score"""

import dataclasses
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.errors import InputError, NoDeviceError
from finbench.jobs.options import Flag, Options

if TYPE_CHECKING:
    from finbench.records.reading import Record

_FOR_A_NEW_RUN = ("platform", "device", "backend", "compiler", "threads", "repeat", "timeout", "label", "portable")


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


def _from_records(names: Sequence[str], precision: object, as_json: bool) -> None:
    from finbench.jobs.planning.request import read_precisions
    from finbench.records.reading import read_records
    from finbench.reporting.caveats import record_caveats

    precisions, records = read_precisions(precision), read_records(names, console.note)
    console.announce(record_caveats(records), (), console.err)
    if not _show(records, as_json, precisions):
        raise InputError("No device in these records has passed the whole suite. `finbench score` runs it.")


def _run(options: Options, as_json: bool) -> int:
    from finbench.cli.running import execute
    from finbench.jobs.planning.request import read_request
    from finbench.jobs.run.runner import Runner
    from finbench.records.reading import record_of
    from finbench.records.suite import CASES

    runner, found = Runner(read_request(list(CASES), options), ["finbench", *sys.argv[1:]]), []

    def show_scores() -> None:
        found.append(_show([record_of(runner.run)], as_json) if runner.run.cases else False)

    exit_code = execute(runner, console.err if as_json else console.out, show_scores)
    return exit_code or (0 if any(found) else NoDeviceError.exit_code)


@flags.taking(
    *("platform", "device", "backend", "compiler", "timeout", "tuned", "portable", "label", "results"),
    precision=Flag("LIST", "fp32 or fp64. Default: both.", again="adds"),
    threads=flags.ONE_THREAD_COUNT,
    repeat=Flag("N", "Run the suite N times, which measures the drift."),
)
def command(
    records: Annotated[list[str] | None, typer.Argument(metavar="[RECORD_OR_DIR]", help="With --from.")] = None,
    from_records: Annotated[bool, typer.Option("--from", help="Score these records, and run nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    *,
    options: Options,
    debug: console.Debug = False,
) -> None:
    """Run the whole suite, and give the device's score. An H100 scores 1,000.

    \b
      finbench score
      finbench score --platform amd --precision fp32
      finbench score --portable
      finbench score --from results
    """
    options = dataclasses.replace(options, precision=options.precision or ["fp32", "fp64"], implementation="default")
    if from_records != bool(records):
        raise InputError("To score saved records, write: finbench score --from RECORD_OR_DIR...")
    if not records:
        raise typer.Exit(_run(options, as_json))
    if given := [name for name in _FOR_A_NEW_RUN if str(getattr(options, name)) != str(getattr(Options, name))]:
        raise InputError(f"--{given[0]} is for a new run, so it can't go with --from.")
    _from_records(records, options.precision, as_json)
