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

_PRINTED_BYTES = 2**20


def _write(job: "Job", book: "Book", output: Path | None) -> None:
    """Nothing appears, in the file or on standard output, until every row is priced and checked."""
    import tempfile

    from finbench.cli.progress import stage_bar
    from finbench.jobs.price.to_file import write_priced
    from finbench.tables.files import replacing, write_error

    try:
        if output:
            with replacing(output) as draft, stage_bar() as on_progress:
                write_priced(job, book, draft, output.suffix.lower(), on_progress)
            return
        with tempfile.TemporaryDirectory(prefix="finbench-") as folder:
            with stage_bar() as on_progress:
                write_priced(job, book, Path(folder, "rows"), ".csv", on_progress)
            with Path(folder, "rows").open("rb") as file:
                while data := file.read(_PRINTED_BYTES):
                    console.out_bytes(data)
    except OSError as error:
        raise write_error(output or Path(tempfile.gettempdir()), error) from error


def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="Your rows, as CSV, TSV, .xlsx or Parquet.")],
    output: Annotated[
        str, option("OUT", "A .csv, .tsv, .xlsx or .parquet file. With -, print CSV.", "--output", "-o")
    ] = "-",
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
    from finbench.jobs.price.job import Job, read_price_request
    from finbench.jobs.run.runner import check_output
    from finbench.tables.files import as_path
    from finbench.tables.writer import check_row_count, output_path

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
    source, destination = as_path(file, "FILE"), None if output == "-" else output_path(output)
    assert source is not None
    if destination:
        check_output(destination, source)
    book = open_book(chosen, source, how)
    if destination:
        check_row_count(destination, book.rows)
    for note in book.notes:
        console.err(*console.prose(f"note: {book.sheet.title}: {note}"))

    job = Job(request, book.good_rows)
    console.announce(job.warnings, [job.device], console.err)
    _write(job, book, destination)
    count, checked = book.good_rows, job.verdict.checked
    saved = f" Saved {destination}" if destination else ""
    console.err(
        *console.prose(
            f"Priced {count:,} of {book.rows:,} row{'s' * (book.rows > 1)} in {job.problem.precision}, and checked "
            f"{'all' if checked >= count else f'{checked:,}'} against the reference.{saved}"
        )
    )
