"""finbench score"""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.errors import InputError, NoDeviceError
from finbench.jobs.options import FOR_A_SCORE, Flag, Options

if TYPE_CHECKING:
    from finbench.jobs.score import SuiteRunner
    from finbench.records.reading import Record

PRECISION = Flag("LIST", "fp32 or fp64. Default: both.", again="adds")
REPEAT = Flag("N", "Run the suite N times, which measures the drift.")
_FOR_A_NEW_RUN = ("platform", "device", "backend", "compiler", "threads", "repeat", "timeout", "label", "portable")


def _show(records: Sequence["Record"], as_json: bool, precision: object, size_class: str | None) -> bool:
    """Print the scores, and return whether any device has passed a whole suite."""
    from finbench.jobs.score import scores_in
    from finbench.reporting.score_table import score_fields, score_lines

    entrants = scores_in(records, precision, size_class)
    if as_json:
        console.out_bytes(f"{json.dumps(score_fields(entrants), indent=1)}\n".encode())
    else:
        console.out(*score_lines(entrants, console.width()))
    return any(not score.why_incomplete for entrant in entrants for score in entrant)


def _from_records(names: Sequence[str], as_json: bool, precision: object, size_class: str | None) -> None:
    from finbench.records.reading import read_records
    from finbench.reporting.caveats import record_caveats

    records = read_records(names, console.note)
    console.announce(record_caveats(records), (), console.err)
    if not _show(records, as_json, precision, size_class):
        flag = f" --class {size_class}" if size_class else ""
        raise InputError(f"No device in these records has passed the whole suite. `finbench score{flag}` runs it.")


def run_suite(runner: "SuiteRunner", as_json: bool) -> int:
    """Run the cases, print the scores, and return the exit code."""
    from finbench.cli.running import execute
    from finbench.records.reading import record_of

    found = []

    def show_scores() -> None:
        found.append(_show([record_of(runner.run)], as_json, None, None) if runner.run.cases else False)

    exit_code = execute(runner, console.err if as_json else console.out, show_scores)
    return exit_code or (0 if any(found) else NoDeviceError.exit_code)


@flags.taking(
    *(name for name in FOR_A_SCORE if name not in ("precision", "threads", "repeat")),
    precision=PRECISION,
    threads=flags.ONE_THREAD_COUNT,
    repeat=REPEAT,
)
def command(
    records: Annotated[list[str] | None, typer.Argument(metavar="[RECORD_OR_DIR]", help="With --from.")] = None,
    from_records: Annotated[bool, typer.Option("--from", help="Score these records, and run nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    size_class: Annotated[
        str | None, typer.Option("--class", metavar="CLASS", help="default, or large: sustained, on large problems.")
    ] = None,
    *,
    options: Options,
    debug: console.Debug = False,
) -> None:
    """Run the whole suite, and give the device's scores. An H100 scores 1,000.

    \b
      finbench score
      finbench score --platform amd --precision fp32
      finbench score --portable
      finbench score --class large
      finbench score --from results
    """
    from finbench.jobs.score import SuiteRunner

    if from_records != bool(records):
        raise InputError("To score saved records, write: finbench score --from RECORD_OR_DIR...")
    if not records:
        runner = SuiteRunner(size_class or "default", options, ["finbench", *sys.argv[1:]])
        raise typer.Exit(run_suite(runner, as_json))
    if given := [name for name in _FOR_A_NEW_RUN if str(getattr(options, name)) != str(getattr(Options, name))]:
        raise InputError(f"--{given[0]} is for a new run, so it can't go with --from.")
    _from_records(records, as_json, options.precision, size_class)
