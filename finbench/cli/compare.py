"""finbench compare"""

from typing import Annotated

import typer

from finbench.cli import console, flags
from finbench.cli.flags import option
from finbench.names import choose


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A record, or a folder of them.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The record or folder to compare with OLD.")],
    threshold: flags.Threshold = "5%",
    metric: Annotated[
        list[str] | None, option("LIST", "kernel, end-to-end, compile, sustained or latency. Default: kernel.")
    ] = None,
    fail_on: Annotated[list[str] | None, option("LIST", "Also exit with 1 on: missing, failed or unclear.")] = None,
    only: flags.Only = None,
    format: flags.Format = "table",
    debug: console.Debug = False,
) -> None:
    """Compare two runs or two devices. Exits with 1 on a regression."""
    from finbench.jobs.compare import compare_sides
    from finbench.reporting.comparison_formats import FORMATS
    from finbench.reporting.comparison_table import comparison_lines

    format = choose(format, ("table", *FORMATS), "format")
    comparison = compare_sides(old, new, threshold, metric or (), fail_on or (), only or ())
    # The other two formats hold the warnings themselves.
    if format in ("table", "csv"):
        console.announce(comparison.warnings, (), console.err)
    if format == "table":
        console.out(*comparison_lines(comparison, console.width()))
    else:
        console.out_bytes(FORMATS[format](comparison).encode(errors="backslashreplace"))
    raise typer.Exit(comparison.exit_code)
