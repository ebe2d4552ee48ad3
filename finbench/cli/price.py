"""finbench price"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.backends import BACKENDS, driver_settings
from finbench.cli import console, flags
from finbench.cli.flags import option

if TYPE_CHECKING:
    from finbench.books.book import Book
    from finbench.jobs.price.job import Job
    from finbench.tables.output_file import OutputFile

_PRINTED_BYTES = 2**20


def _write(job: "Job", book: "Book", output: "OutputFile | None") -> None:
    """Nothing appears, in the file or on standard output, until every row is priced and checked."""
    import tempfile

    from finbench.cli.progress import stage_bar
    from finbench.isolation.temporary import temporary_file
    from finbench.jobs.price.to_file import write_priced
    from finbench.tables.files import write_error

    try:
        with output.draft() if output else temporary_file() as draft:
            with stage_bar() as on_progress:
                write_priced(job, book, draft, output.suffix if output else ".csv", on_progress)
            if output:
                output.keep(draft)
                return
            with draft.open("rb") as file:
                while data := file.read(_PRINTED_BYTES):
                    console.out_bytes(data)
    except OSError as error:
        raise write_error(output.path if output else Path(tempfile.gettempdir()), error) from error


def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="Your rows, as CSV, TSV, .xlsx or Parquet.")],
    output: Annotated[
        str, option("OUT", "A .csv, .tsv, .xlsx or .parquet file. With -, print CSV.", "--output", "-o")
    ] = "-",
    force: Annotated[bool, typer.Option("--force", help="Replace OUT even if finbench didn't write it.")] = False,
    platform: flags.Platform = None,
    device: flags.Device = None,
    backend: Annotated[str | None, option("NAME", f"One of {', '.join(BACKENDS)}.")] = None,
    precision: Annotated[str, option("P", "fp32 or fp64.")] = "fp64",
    settings: Annotated[list[str] | None, option("NAME=VALUE", "Set a parameter. May be repeated.", "--set")] = None,
    validate: flags.Validate = "auto",
    threads: flags.Threads = None,
    plugins: flags.Plugins = None,
    implementation: Annotated[
        str | None, option("NAME", "One that a plugin adds. Default: the benchmark's own.")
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
    """Price your own options or bonds, and check the answers.

    OUT has FILE's rows and columns, and then the outputs. `finbench list BENCHMARK` shows the columns that FILE needs.

    \b
      finbench price black-scholes options.csv --output priced.csv
      finbench price bonds book.xlsx --output yields.xlsx --skip-invalid
    """
    from finbench.isolation.pool import start_spare

    # These load no driver, so the device is still untouched until every row is known to be good.
    numba = [BACKENDS["numba"].module] * (backend in (None, "numba"))
    start_spare(driver_settings(), "finbench.jobs.price.worker", "scipy.special", *numba)

    from finbench.books.book import open_book
    from finbench.books.reading import make_reading
    from finbench.jobs.planning.request import read_output
    from finbench.jobs.price.job import Job, read_price_request
    from finbench.jobs.run.runner import check_output
    from finbench.tables.files import as_path
    from finbench.tables.writer import check_row_count

    flags.refuse_repeats(sys.argv[1:])
    selectors = {
        "platform": platform,
        "device": device,
        "backend": backend,
        "plugins": plugins,
        "implementation": implementation,
    }
    request = read_price_request(
        benchmark, flags.settings(settings), precision, validate=validate, threads=threads, **selectors
    )
    ((chosen, params),) = request.workloads
    how = make_reading(
        chosen,
        [params],
        **flags.reading(column, value, unit, sheet=sheet, encoding=encoding, date_order=date_order, decimal=decimal),
        valuation_date=valuation_date,
        skip_invalid=skip_invalid,
    )
    source = as_path(file, "FILE")
    assert source is not None
    if destination := read_output(None if output == "-" else output, source, force):
        check_output(destination)
    book = open_book(chosen, source, how)
    if destination:
        check_row_count(destination.path, book.rows)
    for note in book.notes:
        console.err(*console.prose(f"note: {book.sheet.title}: {note}"))

    job = Job(request, book.good_rows)
    console.announce(job.warnings, [job.device], console.err)
    _write(job, book, destination)
    count, checked = book.good_rows - job.unpriced, job.verdict.checked
    saved = f" Saved {destination.path}" if destination else ""
    console.err(
        *console.prose(
            f"Priced {count:,} of {book.rows:,} row{'s' * (book.rows > 1)} in {job.problem.precision}, and checked "
            f"{'all' if checked >= count else f'{checked:,}'} against the reference.{saved}"
        )
    )
