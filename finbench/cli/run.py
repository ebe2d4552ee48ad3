"""finbench run"""

import functools
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.cli.flags import option
from finbench.errors import FinbenchError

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


def command(
    benchmarks: Annotated[list[str], typer.Argument(metavar="BENCHMARK", help="Names from `finbench list`, or all.")],
    platform: flags.Platform = None,
    device: flags.Device = None,
    backend: flags.Backends = None,
    precision: Annotated[list[str] | None, option("LIST", "fp32 or fp64. Default: the benchmark's.")] = None,
    size: Annotated[list[str] | None, option("LIST", "Items: 5M, 400k, 1e6 or 2^20.")] = None,
    settings: Annotated[list[str] | None, option("NAME=LIST", "Set a parameter. May be repeated.", "--set")] = None,
    seed: Annotated[str, option("N", "Seeds the inputs and the paths.")] = "0",
    validate: flags.Validate = "auto",
    threads: Annotated[list[str] | None, option("LIST", "Threads on a CPU. Default: all cores.")] = None,
    timeout: flags.Timeout = None,
    kernel: Annotated[str | None, option("FILE", "Run this edited copy of `finbench source`'s text.")] = None,
    build_options: flags.BuildOptions = None,
    input: Annotated[str | None, option("FILE", "Your own rows: CSV, TSV, .xlsx or Parquet.")] = None,
    output: Annotated[str | None, option("FILE", "Write one case's inputs and outputs, in any of those.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace that file even if finbench didn't write it.")] = False,
    results: flags.Results = "results",
    csv: Annotated[str | None, option("FILE", "Also append the rows to this CSV. With -, print it.")] = None,
    label: flags.Label = None,
    repeat: Annotated[str, option("N", "Run the whole sweep N times, in fresh processes.")] = "1",
    energy: Annotated[bool, typer.Option("--energy", help="Also measure joules per item.")] = False,
    tuned: flags.Tuned = True,
    portable: flags.Portable = False,
    mpi: Annotated[bool, typer.Option("--mpi", help="Share the run among the ranks of mpirun or srun.")] = False,
    scaling: Annotated[
        str | None, option("KIND", "With --mpi: strong splits --size, and weak gives it to each rank.")
    ] = None,
    plugins: flags.Plugins = None,
    implementation: Annotated[
        list[str] | None, option("LIST", "default, or those that plugins add. Default: all.")
    ] = None,
    sheet: flags.Sheet = None,
    encoding: flags.Encoding = None,
    column: flags.Column = None,
    value: flags.Value = None,
    unit: flags.Unit = None,
    date_order: flags.DateOrder = None,
    decimal: flags.DecimalMark = None,
    valuation_date: flags.ValuationDate = None,
    skip_invalid: flags.SkipInvalid = False,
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
    from finbench.jobs.planning.request import read_request
    from finbench.jobs.start import starting

    flags.refuse_repeats(sys.argv[1:], "Run once for each, with --csv FILE to collect the rows.", lists=["--threads"])
    read = functools.partial(
        read_request,
        benchmarks,
        params=flags.settings(settings),
        platform=platform,
        device=device,
        backend=backend or None,
        precision=precision or None,
        size=size or None,
        seed=seed,
        validate=validate,
        threads=threads or None,
        timeout=timeout,
        input=input,
        reading=flags.reading(
            column,
            value,
            unit,
            sheet=sheet,
            encoding=encoding,
            date_order=date_order,
            decimal=decimal,
            valuation_date=valuation_date,
            skip_invalid=skip_invalid,
        ),
        output=output,
        force=force,
        kernel=kernel,
        build_options=build_options,
        label=label,
        repeat=repeat,
        energy=energy,
        tuned=tuned,
        portable=portable,
        plugins=plugins,
        implementation=implementation or None,
    )
    if not mpi and (warning := without_mpi_warning()):
        console.announce([warning], (), console.err)
    print_csv = csv == "-"
    with starting(mpi, scaling) as (rank, make_runner):
        console.is_silent = rank > 0
        # An error is printed inside the block, because an MPI launcher ends every rank when the first one exits.
        try:
            runner = make_runner(read, results, None if print_csv else csv, ["finbench", *sys.argv[1:]])
            exit_code = _execute(runner, print_csv)
        except FinbenchError as error:
            exit_code = console.show_error(error)
    raise typer.Exit(exit_code)
