"""finbench rerun"""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.errors import InputError
from finbench.jobs.options import READING, Flag, Options

if TYPE_CHECKING:
    from finbench.jobs.rerun.runner import Rerunner
    from finbench.records.reading import Record


def _show_differences(record: "Record", runner: "Rerunner") -> None:
    from finbench.jobs.rerun.differences import differences

    if not (rows := differences(record, runner.recorded, runner.devices)):
        console.out("This machine has the record's devices, software and variables.", "")
        return
    console.out("What differs, as the record has it -> as it is here:")
    console.out(*(f"  {what}: {there} -> {here}" for what, there, here in rows))
    if any(what.startswith("$") for what, *_ in rows):
        console.out(*console.prose("A record's variables are never set. To match one, set it yourself."))
    console.out("")


def _show_results(runner: "Rerunner") -> None:
    from finbench.cli.running import show_cases
    from finbench.jobs.run.input_hash import with_current_hashes
    from finbench.records.comparison import compare
    from finbench.records.pooling import SERVICE_METRICS, have_metric
    from finbench.records.privacy import public_case
    from finbench.reporting.comparison_table import comparison_lines

    show_cases(runner, console.out)
    # Several of the record's devices may have become one here, and then they can't be paired.
    with contextlib.suppress(InputError):
        old, new = with_current_hashes(runner.recorded), list(map(public_case, runner.run.cases))
        metrics = ["kernel", *(metric for metric in SERVICE_METRICS if have_metric(old, metric))]
        if (comparison := compare(old, new, 0.05, metrics)).pairs:
            console.out("", "Beside the record, which is OLD:", "", *comparison_lines(comparison, console.width()))


@flags.taking(
    *("platform", "device", "results", "timeout", "plugins", *READING),
    backend=Flag("B", "{backends}. Default: each case's own."),
    compiler=Flag("COMMAND", "The compiler for openmp, sycl and hip. A record's own is never run.", again="refused"),
    ports=Flag("LIBRARY", "A port that the record timed. May be repeated.", names=("--port",), again="adds"),
    kernel=Flag("FILE", "Use this file in place of the record's text. Of several, name the same.", again="adds"),
    build_options=Flag("TEXT", "Use these options in place of the record's.", again="refused"),
    input=Flag("FILE", "The file of rows that the record timed.", again="refused"),
    label=Flag("TEXT", "A note to keep in every row. Default: the record's."),
)
def command(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A run's .json, or a folder that holds only one.")],
    options: Options,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Compile and run the record's kernel text and build options.")
    ] = False,
    debug: console.Debug = False,
) -> None:
    """Run a record's cases again, and say what differs on this machine."""
    from finbench.cli.running import execute
    from finbench.jobs.rerun.runner import Rerunner
    from finbench.records.reading import read_records

    found, *others = read_records([record], console.note)
    if others:
        raise InputError(f"{record} holds {len(others) + 1} records. Name one, such as {found.path}.")
    runner = Rerunner(found, options, allow_code, ["finbench", *sys.argv[1:]])
    _show_differences(found, runner)
    raise typer.Exit(execute(runner, console.out, lambda: _show_results(runner)))
