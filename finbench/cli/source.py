"""finbench source"""

from typing import Annotated

import typer

from finbench.cli import console
from finbench.names import choose


def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    backend: Annotated[str, typer.Option(metavar="B", help="opencl or cuda.")],
    precision: Annotated[str | None, typer.Option(metavar="P", help="fp32 or fp64. Default: the benchmark's.")] = None,
    debug: console.Debug = False,
) -> None:
    """Print a kernel's whole text, ready to compile for a GPU."""
    from finbench.backends.source import LANGUAGES, kernel_text
    from finbench.benchmarks import find_benchmark
    from finbench.benchmarks.base import PRECISIONS

    found = find_benchmark(benchmark)
    language = choose(backend, LANGUAGES, "kernel language")
    text = kernel_text(found, language, choose(precision or found.default_precision, PRECISIONS, "precision"))
    console.out_bytes(text.encode())
