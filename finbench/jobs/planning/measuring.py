"""Checking the options that say how each case is measured."""

import dataclasses
import math
from collections.abc import Sequence

from finbench.counts import parse_seconds
from finbench.errors import InputError
from finbench.jobs.options import Measuring, Options
from finbench.names import choose
from finbench.records.info import LARGEST
from finbench.spec import Benchmark

# How long `--energy` launches for, and the items in a request, unless the user says.
_ENERGY_S, REQUEST_ITEMS = 2.0, 1_000


def _tolerance(value: object) -> float:
    try:
        factor = float(str(value).strip().removesuffix("x"))
    except ValueError:
        factor = math.nan
    if not 1 <= factor <= LARGEST:
        raise InputError(
            f"--tolerance is a multiple of the benchmark's own, from 1 to {LARGEST:g}, such as 1000. It can't be "
            f"{str(value)!r}."
        )
    return factor


def read_measuring(options: Options) -> Measuring:
    given = Measuring(**{each.name: getattr(options, each.name) for each in dataclasses.fields(Measuring)})
    sustain = _ENERGY_S if options.energy else None
    return dataclasses.replace(
        given,
        validate=choose(options.validate, ("auto", "full"), "validation mode"),
        tolerance=_tolerance(options.tolerance),
        sustain=sustain if options.sustain is None else parse_seconds(options.sustain, "sustain"),
    )


def taking_requests(benchmarks: Sequence[Benchmark], options: Options) -> tuple[list[Benchmark], list[str]]:
    """The benchmarks that `--latency` can measure, and a warning if there are others."""
    if options.mpi:
        raise InputError("A request goes to one device, so --latency can't go with --mpi.")
    able = [benchmark for benchmark in benchmarks if benchmark.inputs and benchmark.splittable]
    others = ", ".join(benchmark.name for benchmark in benchmarks if benchmark not in able)
    why = "--latency is for the benchmarks that take a book of items, such as black-scholes"
    if not able:
        raise InputError(f"{why}, and not for {others}.")
    return able, [f"{why}. Left out: {others}."] if others else []
