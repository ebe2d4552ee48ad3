"""finbench run"""

import dataclasses
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.errors import FinbenchError
from finbench.jobs.options import ALL, Options

if TYPE_CHECKING:
    from finbench.jobs.run.runner import Runner


def _execute(runner: "Runner", print_csv: bool) -> int:
    from finbench.cli.running import execute, show_cases
    from finbench.records.csv_file import HEADER, csv_row

    show = console.err if print_csv else console.out

    def show_results() -> None:
        show_cases(runner, show)
        if print_csv:
            console.out_bytes("".join([HEADER, *map(csv_row, runner.run.cases)]).encode())

    return execute(runner, show, show_results)


@flags.taking(*ALL, advice="Run once for each, with --csv FILE to collect the rows.")
def command(
    benchmarks: Annotated[list[str], typer.Argument(metavar="BENCHMARK", help="Names from `finbench list`, or all.")],
    options: Options,
    debug: console.Debug = False,
) -> None:
    """Run, validate and time benchmarks.

    A LIST is one value, or several with commas. Every combination is run. A range of numbers, 1k..1M, goes up in
    tens, and 1k..1M:x2 in twos.

    \b
      finbench run black-scholes --platform amd
      finbench run all --backend all --precision fp32,fp64
      finbench run monte-carlo --size 1k..1M --set steps=50,250
      finbench run bonds --input book.xlsx --size 1M
      mpirun -n 4 finbench run monte-carlo --mpi --platform nvidia --size 1e9
    """
    from finbench.jobs.mpi.launcher import without_mpi_warning
    from finbench.jobs.start import starting

    if not options.mpi and (warning := without_mpi_warning()):
        console.announce([warning], (), console.err)
    if print_csv := options.csv == "-":
        options = dataclasses.replace(options, csv=None)
    with starting(benchmarks, options, ["finbench", *sys.argv[1:]]) as (rank, make_runner):
        console.is_silent = rank > 0
        # An error is printed inside the block, because an MPI launcher ends every rank when the first one exits.
        try:
            exit_code = _execute(make_runner(), print_csv)
        except FinbenchError as error:
            exit_code = console.show_error(error)
    raise typer.Exit(exit_code)
