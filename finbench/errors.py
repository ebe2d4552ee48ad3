"""The errors that finbench raises, each with the command line's exit code for it."""

import site
import sysconfig
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from finbench.records.result import Run


class FinbenchError(Exception):
    """The base of all finbench's errors. `run` holds the results, if the error came after there were any."""

    exit_code = 4
    run: "Run | None" = None


class ValidationError(FinbenchError):
    """A device gave a wrong answer."""

    exit_code = 1


class InputError(FinbenchError):
    """An argument or input file is bad."""

    exit_code = 2


class NoDeviceError(FinbenchError):
    """No device matches, or none that matches can run what was asked."""

    exit_code = 3


class DeviceError(FinbenchError):
    """A driver, compiler, device or write failed, crashed or timed out."""

    exit_code = 4


class ReadingWarning(UserWarning):
    """How a user's table was read, or what was assumed about it."""


def _users_line(error: BaseException) -> str:
    """Where it last passed through code that is neither finbench's nor an installed package's."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] != "finbench"
        and Path(frame.f_code.co_filename).is_absolute()
        and not frame.f_code.co_filename.startswith(installed)
    ]
    return places[-1] if places else ""


def describe(error: BaseException) -> str:
    """An error's message, with its type where the message alone may not say enough."""
    if isinstance(error, FinbenchError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ") + _users_line(error)
