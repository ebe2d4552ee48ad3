"""finbench price"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.backends import BACKENDS, driver_settings
from finbench.cli import console, flags
from finbench.jobs.options import READING, Flag, Options
from finbench.reporting.text import counted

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


@flags.taking(
    *("platform", "device", "compiler", "validate", "plugins", *READING),
    backend=Flag("NAME", "One of {backends}."),
    precision=Flag("P", "fp32 or fp64.", default_text="fp64"),
    params=Flag("NAME=VALUE", "Set a parameter. May be repeated.", ("--set",)),
    threads=flags.ONE_THREAD_COUNT,
    output=Flag(
        "OUT", "A .csv, .tsv, .xlsx or .parquet file. With -, print CSV.", ("--output", "-o"), default_text="-"
    ),
    force=Flag(None, "Replace OUT even if finbench didn't write it."),
    implementation=Flag("NAME", "One that a plugin adds. Default: the benchmark's own."),
)
def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="Your rows, as CSV, TSV, .xlsx or Parquet.")],
    options: Options,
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
    modules = [each.module for each in BACKENDS.values() if each.runs_serially and options.backend in (None, each.name)]
    start_spare(driver_settings(), "finbench.jobs.price.worker", "scipy.special", *modules)

    from finbench.books.book import open_book
    from finbench.books.reading import make_reading
    from finbench.jobs.planning.request import read_output
    from finbench.jobs.price.job import Job, read_price_request
    from finbench.jobs.run.runner import check_output
    from finbench.tables.files import as_path
    from finbench.tables.writer import check_row_count

    request = read_price_request(benchmark, options)
    ((chosen, params),) = request.workloads
    how = make_reading(chosen, [params], **options.reading)
    source = as_path(file, "FILE")
    assert source is not None
    if destination := read_output(None if options.output == "-" else options.output, source, options.force):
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
            f"Priced {count:,} of {counted(book.rows, 'row')} in {job.problem.precision}, and checked "
            f"{'all' if checked >= count else f'{checked:,}'} against the reference.{saved}"
        )
    )
