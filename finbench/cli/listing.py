"""finbench list"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finbench.cli import console, flags
from finbench.counts import format_count
from finbench.jobs.options import Options
from finbench.reporting.text import aligned, wrapped

if TYPE_CHECKING:
    import numpy as np

    from finbench.spec import Benchmark, Column


def _default(benchmark: "Benchmark") -> str:
    return f"{format_count(benchmark.default_size)} {benchmark.items}, {benchmark.default_precision}"


def _section(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The last cell of each row is prose. It drops to a line of its own where it wouldn't fit."""
    if rows:
        yield from ("", title)
        leads = aligned([row[:-1] for row in rows], console.width())
        for lead, row in zip(leads, rows, strict=True):
            line = f"  {lead:<{max(map(len, leads))}}  {row[-1]}"
            yield from [line] if len(line) <= console.width() else [f"  {lead}", f"      {row[-1]}"]


def _meaning(column: "Column") -> str:
    from finbench.books.vendors.entries import default_text, entry_of

    if entry_of(column).must_be_stated:
        return f"{column.meaning}; a table must state it"
    default = default_text(column)
    return f"{column.meaning}; if absent, {default}" if default else column.meaning


def _layout(dtype: "np.dtype[Any]", shape: Sequence[int]) -> str:
    return ("real" if dtype.kind == "f" else dtype.name) + "".join(f"[{length}]" for length in shape)


def _arrays(benchmark: "Benchmark") -> Iterator[str]:
    """What kernels write, and the tables, with their types and their shapes in the default case."""
    from finbench.spec import Problem

    precision, size = benchmark.default_precision, benchmark.default_size
    case = Problem(benchmark, precision, size, benchmark.defaults, 0)
    outputs = [(c.name, _layout(c.dtype(precision), c.shape_in(case)), c.meaning) for c in benchmark.outputs]
    yield from _section("Output columns", outputs)
    whole = [(c.name, _layout(c.dtype(precision), c.shape_for(case, size)), c.meaning) for c in benchmark.aggregates]
    yield from _section("Outputs of all the items together", whole)
    tables = [(t.name, _layout((made := case.tables[t.name]).dtype, made.shape), t.meaning) for t in benchmark.tables]
    yield from _section("Constant tables", tables)


def _details(benchmark: "Benchmark") -> Iterator[str]:
    from finbench.books.vendors.entries import terms_of
    from finbench.spec.parameters import format_value

    yield f"{benchmark.name}: {benchmark.summary}"
    yield f"Default: {_default(benchmark)}. Throughput is in {benchmark.work_unit or benchmark.items}/s."
    parameters = [(f"{p.name}={format_value(p.default)}", p.allowed, p.meaning) for p in benchmark.parameters]
    yield from _section("Parameters, for --set, with their defaults and ranges", parameters)
    yield from _section("Input columns", [(column.name, _meaning(column)) for column in benchmark.inputs])
    yield from _arrays(benchmark)
    yield from _section(
        "Implementations", [(each.name, ", ".join(each.languages)) for each in benchmark.implementations]
    )
    terms = terms_of(benchmark)
    yield from _section("Other columns that your own file may have", [(c.name, c.meaning) for c in terms])
    aliases = {
        column.name: (*column.entry.aliases, *column.entry.last_resorts) for column in (*benchmark.inputs, *terms)
    }
    if aliased := {name: names for name, names in aliases.items() if names}:
        yield from ("", "Other headers that your own file may use")
        for name, names in aliased.items():
            yield from wrapped(f"{name}: {', '.join(names)}", console.width(), "  ", "    ")


@flags.taking("plugins")
def command(
    benchmark: Annotated[str | None, typer.Argument(metavar="[BENCHMARK]", help="The one to describe.")] = None,
    *,
    options: Options,
    debug: console.Debug = False,
) -> None:
    """List the benchmarks, or one's parameters and columns."""
    known = flags.registry_for(options.plugins)
    if benchmark:
        console.out(*_details(known.find(benchmark)))
        return
    rows = [(each.name, _default(each), each.summary) for each in known.benchmarks.values()]
    console.out(*aligned([("benchmark", "default", "computes"), *rows], console.width()))
    console.err("", "`finbench list BENCHMARK` shows its parameters, datasets and columns.")
