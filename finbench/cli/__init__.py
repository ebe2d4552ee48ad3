"""The command line. Each command imports what it needs when it runs, so that `--help` starts quickly."""

import signal
import sys
from typing import Annotated

import typer

from finbench.cli import (
    compare,
    console,
    contribute,
    devices,
    doctor,
    export,
    history,
    listing,
    price,
    report,
    rerun,
    run,
    score,
    source,
    tune,
)
from finbench.errors import DeviceError
from finbench.names import fold
from finbench.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": fold},
)
app.command("run", no_args_is_help=True)(run.command)
app.command("score")(score.command)
app.command("price", no_args_is_help=True)(price.command)
app.command("tune")(tune.command)
app.command("list")(listing.command)
app.command("devices")(devices.command)
app.command("doctor")(doctor.command)
app.command("contribute")(contribute.command)
app.command("source", no_args_is_help=True)(source.command)
app.command("export", no_args_is_help=True)(export.command)
app.command("rerun", no_args_is_help=True)(rerun.command)
app.command("compare", no_args_is_help=True)(compare.command)
app.command("history", no_args_is_help=True)(history.command)
app.command("report", no_args_is_help=True)(report.command)


def _show_version(wanted: bool) -> None:
    if wanted:
        console.out(f"finbench {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    debug: console.Debug = False,
) -> None:
    """Validated financial benchmarks for CUDA, OpenCL, SYCL, HIP, OpenMP and Numba.

    Start with: finbench run black-scholes
    """


def _stop(number: int, _: object) -> None:
    raise console.Stopped(number)


def main() -> None:
    console.set_up_streams()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    # Under nohup it is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, _stop)
    try:
        app(prog_name="finbench")
    except console.Stopped as stopped:
        sys.exit(128 + stopped.signal)
    except SystemExit as finished:
        if not console.output_error:
            raise
        console.err(f"error: {console.output_error}")
        sys.exit(finished.code or DeviceError.exit_code)
    except Exception as error:
        sys.exit(console.show_error(error))
