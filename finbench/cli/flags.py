"""The flags that several commands share."""

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finbench.backends import BACKENDS, LIBRARIES
from finbench.cli import console
from finbench.errors import InputError
from finbench.names import fold
from finbench.tables.files import as_path

if TYPE_CHECKING:
    from finbench.benchmarks.registry import Registry


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


Platform = Annotated[
    str | None, option("P", "amd, nvidia, intel or apple (that maker's GPUs); gpu or cpu; or a runtime, such as pocl.")
]
Device = Annotated[str | None, option("D", "An id from `finbench devices`, or part of a name.")]
Backends = Annotated[list[str] | None, option("LIST", f"{', '.join(BACKENDS)}; or all, which is the first three.")]
Libraries = Annotated[
    list[str] | None, option("NAME", f"Ask one of {', '.join(LIBRARIES)} too. May be repeated.", "--library")
]
Threads = Annotated[str | None, option("N", "Threads on a CPU. Default: all cores.")]
Validate = Annotated[str, option("MODE", "auto checks a sample of a large case; full checks every item.")]
BuildOptions = Annotated[str | None, option("TEXT", "More options for the CUDA or OpenCL compiler.")]
Results = Annotated[str, option("DIR", "Where the run's JSON and CSV records go.")]
Label = Annotated[str | None, option("TEXT", "A note to keep in every row.")]
Timeout = Annotated[str | None, option("SECONDS", "The most that one case may take, compiling included.")]
Tuned = Annotated[bool, typer.Option(help="Use the launch shapes that `finbench tune` has kept.")]
Portable = Annotated[bool, typer.Option("--portable", help="Use nothing that is particular to a maker.")]
Plugins = Annotated[
    list[str] | None, option("FILE", "A Python file that adds benchmarks. May be repeated.", "--plugin")
]

Sheet = Annotated[str | None, option("NAME", "The input workbook's sheet, if several have the columns.")]
Encoding = Annotated[str | None, option("NAME", "The input file's encoding, such as cp1251. Default: detected.")]
Column = Annotated[
    list[str] | None, option("NAME=HEADER", "Read an input from this column. With no HEADER, from none.")
]
Value = Annotated[list[str] | None, option("NAME=VALUE", "Give an input one value in every row.")]
Unit = Annotated[list[str] | None, option("NAME=UNIT", "Such as rate=percent, expiry=days or strike=thousandths.")]
DateOrder = Annotated[str | None, option("ORDER", "dmy, mdy or ymd, for input dates such as 03/04/2025.")]
DecimalMark = Annotated[str | None, option("MARK", "point or comma, for input numbers such as 1.234.")]
ValuationDate = Annotated[str | None, option("DATE", "Read expiry as dates, and count Act/365 years from this one.")]
SkipInvalid = Annotated[bool, typer.Option("--skip-invalid", help="Go on without the input's bad rows.")]


def assignments(words: list[str] | None, flag: str, example: str) -> dict[str, str]:
    """A repeated flag's NAME=VALUE pairs."""
    pairs: dict[str, str] = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, such as {example}, not {word!r}.")
        if fold(name) in pairs:
            advice = f" To try several values, list them: {name}=A,B." * (flag == "--set")
            raise InputError(f"{flag} gives {name} twice.{advice}")
        pairs[fold(name)] = value
    return pairs


def settings(words: list[str] | None) -> dict[str, str]:
    return assignments(words, "--set", "steps=100")


def reading(
    column: list[str] | None, value: list[str] | None, unit: list[str] | None, **others: object
) -> dict[str, object]:
    """The flags that say how to read an input file."""
    return {
        "column": assignments(column, "--column", "spot=Last"),
        "value": assignments(value, "--value", "rate=0.04"),
        "unit": assignments(unit, "--unit", "volatility=percent"),
        **others,
    }


def refuse_repeats(words: list[str], advice: str = "", lists: Container[str] = ()) -> None:
    """A second --size adds to the first, so a second --device that silently replaced one would mislead."""
    flags = [fold(word.partition("=")[0]) for word in words]
    for flag in ("--platform", "--device", "--seed", "--threads", "--kernel", "--input", "--build-options"):
        if flags.count(flag) > 1 and flag not in lists:
            raise InputError(f"{flag} takes one value. {advice}".strip())


def registry_for(plugins: list[str] | None) -> "Registry":
    """For a command that reads no request. It warns of any plugin that failed to load."""
    from finbench.benchmarks.registry import registry

    known = registry(path for name in plugins or () if (path := as_path(name, "A plugin")))
    console.announce(known.warnings, (), console.err)
    return known
