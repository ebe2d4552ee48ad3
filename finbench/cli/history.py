"""finbench history"""

from typing import Annotated

import typer

from finbench.cli import console, flags
from finbench.names import choose


def command(
    records: flags.Records,
    only: flags.Only = None,
    threshold: flags.Threshold = "5%",
    format: flags.Format = "table",
    out: Annotated[str | None, flags.option("DIR", "Also write a web page with a figure of each case.")] = None,
    force: flags.ForceFolder = False,
    debug: console.Debug = False,
) -> None:
    """Follow each case and the score over many runs. Exits with 1 if the latest are slower than the best."""
    from finbench.jobs.history import history_of
    from finbench.reporting.history import FORMATS, history_lines, write_history
    from finbench.tables.files import as_path

    format, folder = choose(format, ("table", *FORMATS), "format"), as_path(out, "--out")
    history = history_of(records, only or (), threshold)
    # The other two formats hold the warnings themselves.
    if format in ("table", "csv"):
        console.announce(history.warnings, (), console.err)
    if format == "table":
        console.out(*history_lines(history, console.width()))
    else:
        console.out_bytes(FORMATS[format](history))
    if folder:
        write_history(history, folder, force)
        console.err(f"Wrote {folder / 'index.html'}, with history.csv, report.md and figures/ beside it.")
    raise typer.Exit(history.exit_code)
