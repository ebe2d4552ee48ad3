"""Every option of a run, declared once. Each is a keyword in Python and a flag on the command line.

Values are as the user gave them. `planning/request.py` checks them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any

PathName = str | PathLike[str]
Names = str | Iterable[str]
Count = int | float | str


@dataclass(frozen=True)
class Flag:
    """How the command line takes an option."""

    # What the help calls its value. A switch has none. One like NAME=VALUE makes a mapping, and may be repeated.
    metavar: str | None
    # `{backends}` stands for their names.
    help: str
    # Its spellings, if they aren't just the option's name.
    names: tuple[str, ...] = ()
    # What giving it again does: "adds" a value, "replaces" the first, or is "refused" since that would mislead.
    again: str = "replaces"
    # The command line's default, where that isn't Python's.
    default_text: str | None = None
    # Of a mapping's NAME=VALUE, for an error to show.
    example: str = "steps=100"


def option(default: Any, metavar: str | None, help: str, **more: Any) -> Any:
    return field(default=default, metadata={Flag: Flag(metavar, help, **more)})


def _list(help: str) -> Any:
    return option(None, "LIST", help, again="adds")


def _only_one(default: Any, metavar: str, help: str) -> Any:
    return option(default, metavar, help, again="refused")


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """The options that say how each case is measured. They go with it to the device's process."""

    validate: str = option("auto", "MODE", "auto checks a sample of a large case; full checks every item.")
    tolerance: float | str = option(
        1, "FACTOR", "Time a case whose error is up to so many times its tolerance, as inexact.", again="refused"
    )
    sustain: float | str | None = option(
        None, "SECONDS", "Also launch back to back for so long, with power and clocks."
    )
    energy: bool = option(False, None, "Also measure work for each kWh. Without --sustain, that takes 2 s.")
    latency: bool = option(False, None, "Also time single requests, of --size items. Default: 1,000.")


@dataclass(frozen=True, kw_only=True)
class BookReading:
    """The options that say how to read a user's file of rows."""

    sheet: str | None = option(None, "NAME", "The input workbook's sheet, if several have the columns.")
    encoding: str | None = option(None, "NAME", "The input file's encoding, such as cp1251. Default: detected.")
    column: Mapping[str, str] | None = option(
        None, "NAME=HEADER", "Read an input from this column. With no HEADER, from none.", example="spot=Last"
    )
    value: Mapping[str, object] | None = option(
        None, "NAME=VALUE", "Give an input one value in every row.", example="rate=0.04"
    )
    unit: Mapping[str, str] | None = option(
        None, "NAME=UNIT", "Such as rate=percent, expiry=days or strike=thousandths.", example="volatility=percent"
    )
    date_order: str | None = option(None, "ORDER", "dmy, mdy or ymd, for input dates such as 03/04/2025.")
    decimal: str | None = option(None, "MARK", "point or comma, for input numbers such as 1.234.")
    valuation_date: object = option(None, "DATE", "Read expiry as dates, and count Act/365 years from this one.")
    skip_invalid: bool = option(False, None, "Go on without the input's bad rows.")


READING = tuple(each.name for each in fields(BookReading))


@dataclass(frozen=True, kw_only=True)
class Options(BookReading, Measuring):
    platform: str | None = _only_one(
        None, "P", "amd, nvidia, intel or apple (that maker's GPUs); gpu or cpu; or a runtime, such as pocl."
    )
    device: str | None = _only_one(None, "D", "An id from `finbench devices`, or part of a name.")
    backend: Names | None = _list("{backends}; or all, which is the first three.")
    compiler: str | None = _only_one(None, "COMMAND", 'For openmp, sycl and hip, such as "clang++ -O2".')
    precision: Names | None = _list("fp32 or fp64. Default: the benchmark's.")
    size: Count | Iterable[Count] | None = _list("Items: 5M, 400k, 1e6 or 2^20.")
    params: Mapping[str, object] | None = option(
        None, "NAME=LIST", "Set a parameter. May be repeated.", names=("--set",)
    )
    seed: int | str = _only_one(0, "N", "Seeds the inputs and the paths.")
    threads: int | str | Iterable[int | str] | None = _list("Threads on a CPU. Default: all cores.")
    timeout: float | str | None = option(None, "SECONDS", "The most that one case may take, compiling included.")
    kernel: PathName | Iterable[PathName] | None = option(
        None, "FILE", "Run this edit of `finbench source`'s text. Several, or a folder, are ranked.", again="adds"
    )
    ports: PathName | Iterable[PathName] | None = option(
        None, "LIBRARY", "Run your own compiled implementation. May be repeated.", names=("--port",), again="adds"
    )
    build_options: str | None = _only_one(None, "TEXT", "More options for the kernels' compiler.")
    input: PathName | None = _only_one(None, "FILE", "Your own rows: CSV, TSV, .xlsx or Parquet.")
    output: PathName | None = option(None, "FILE", "Write one case's inputs and outputs, in any of those.")
    force: bool = option(False, None, "Replace that file even if finbench didn't write it.")
    results: PathName | None = option(None, "DIR", "Where the run's JSON and CSV records go.", default_text="results")
    csv: PathName | None = option(None, "FILE", "Also append the rows to this CSV. With -, print it.")
    label: str | None = option(None, "TEXT", "A note to keep in every row.")
    repeat: int | str = option(1, "N", "Run the whole sweep N times, in fresh processes.")
    tuned: bool = option(True, None, "Use the launch shapes that `finbench tune` has kept.")
    portable: bool = option(False, None, "Use nothing that is particular to a maker.")
    mpi: bool = option(False, None, "Share the run among the ranks of mpirun or srun.")
    scaling: str | None = option(None, "KIND", "With --mpi: strong splits --size, and weak gives it to each rank.")
    plugins: PathName | Iterable[PathName] | None = option(
        None, "FILE", "A Python file that adds benchmarks. May be repeated.", names=("--plugin",), again="adds"
    )
    implementation: Names | None = _list("default, or those that plugins add. Default: all.")

    @property
    def reading(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in READING}


ALL = tuple(each.name for each in fields(Options))
# A suite fixes the rest.
FOR_A_SCORE = (
    *("platform", "device", "backend", "compiler", "timeout", "tuned", "portable", "label", "results"),
    *("precision", "threads", "repeat"),
)
