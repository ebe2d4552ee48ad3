"""Printing. Results go to standard output, and all else to standard error."""

import codecs
import contextlib
import errno
import io
import os
import re
import shutil
import stat
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, TextIO

import typer

from finbench.errors import FinbenchError, describe
from finbench.hardware.device import Device
from finbench.isolation.child import open_standard_descriptors
from finbench.reporting.text import wrapped

_STYLES = {
    "passed": "green",
    "ok": "green",
    "failed": "red",
    "error": "red",
    "skipped": "yellow",
    "inexact": "yellow",
    "warning": "yellow",
}
# A status where it starts a message or stands in a table.
_STATUS = re.compile(rf"^({'|'.join(_STYLES)})(?=:)|(?<= )(passed|inexact|failed|skipped|error)(?=  )")
# Drivers' names and logs are text, never instructions to the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ASCII = {"µ": "u", "±": "+/-", "×": "x", "÷": "/"} | dict(zip("▁▂▃▄▅▆▇█", "12345678", strict=True))
_debug = False
_output_is_closed = False
# True on every MPI rank but the first.
is_silent = False
# Why standard output is incomplete, if it is.
output_error: str | None = None


class Stopped(BaseException):
    """Ctrl-C or SIGTERM."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def _set_debug(wanted: bool) -> bool:
    global _debug
    _debug |= wanted
    return wanted


Debug = Annotated[bool, typer.Option("--debug", callback=_set_debug, help="Show tracebacks.")]


def _plain(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_ASCII.get(letter, "?") for letter in error.object[error.start : error.end]), error.end


def set_up_streams() -> None:
    global _output_is_closed
    open_standard_descriptors()
    _output_is_closed = sys.stdout is None
    sys.stdout, sys.stderr = (stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    codecs.register_error("finbench", _plain)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="finbench")


def width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 120))


def prose(text: str) -> list[str]:
    return wrapped(text, width())


def _show(stream: TextIO, lines: tuple[str, ...]) -> None:
    if is_silent:
        return
    plain = [_CONTROL.sub("?", line) for line in lines]
    # Open MPI gives its ranks a terminal, wherever its own output goes.
    if stream.isatty() and not os.environ.get("NO_COLOR") and "OMPI_COMM_WORLD_RANK" not in os.environ:
        plain = [_STATUS.sub(lambda word: typer.style(word[0], fg=_STYLES[word[0]]), line) for line in plain]
    typer.echo("".join(f"{line}\n" for line in plain), stream, nl=False)


def _reader_has_gone(stream: TextIO, error: OSError) -> bool:
    """Windows can report a closed pipe as an invalid argument."""
    is_pipe = stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
    return isinstance(error, BrokenPipeError) or (is_pipe and error.errno == errno.EINVAL)


@contextlib.contextmanager
def _writing(stream: TextIO) -> Iterator[None]:
    """A stream that can't be written is dropped, so that the run goes on and is still saved."""
    global output_error
    try:
        yield
    except OSError as error:
        # A reader that has gone, such as `head`, has all that it wanted.
        if stream is sys.stdout and not _reader_has_gone(stream, error):
            output_error = f"Can't write to standard output: {error.strerror}."
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def out(*lines: str) -> None:
    with _writing(sys.stdout):
        _show(sys.stdout, lines)


def out_bytes(data: bytes) -> None:
    """Data goes out as it is, whatever the terminal's encoding and the system's line ends."""
    with _writing(sys.stdout):
        # Whoever closes the stream doesn't want the table, but data that was asked for would be lost.
        if _output_is_closed:
            raise OSError(errno.EBADF, "it is closed")
        sys.stdout.buffer.write(b"" if is_silent else data)
        sys.stdout.buffer.flush()


def err(*lines: str) -> None:
    with _writing(sys.stderr):
        _show(sys.stderr, lines)


def note(text: str) -> None:
    err(*prose(f"note: {text}"))


def announce(warnings: Iterable[str], devices: Iterable[Device], show: Callable[..., None]) -> None:
    for warning in warnings:
        err(*prose(f"warning: {warning}"))
    for device in devices:
        built_by = device.port.compiler if device.port else device.compiler
        facts = (device.type, f"{device.platform} {device.driver}".strip(), f"by {built_by}" if built_by else "")
        show(*prose(f"Device {device.id}: {device.name} ({', '.join(filter(None, facts))})"))


def show_traceback(error: BaseException) -> None:
    if _debug:
        err(*"".join(traceback.format_exception(error)).splitlines())


def show_error(error: Exception) -> int:
    """Print an error, and return its exit code."""
    show_traceback(error)
    hint = "" if isinstance(error, FinbenchError) else " (--debug shows where)"
    err(*prose(f"error: {describe(error)}{hint}"))
    return error.exit_code if isinstance(error, FinbenchError) else FinbenchError.exit_code
