"""finbench source"""

from typing import Annotated

import typer

from finbench.backends import BACKENDS, TEXT_BACKENDS
from finbench.cli import console, flags
from finbench.names import choose
from finbench.spec import PRECISIONS


def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    backend: Annotated[str, typer.Option(metavar="B", help=" or ".join(TEXT_BACKENDS) + ".")],
    precision: Annotated[str | None, typer.Option(metavar="P", help="fp32 or fp64. Default: the benchmark's.")] = None,
    plugins: flags.Plugins = None,
    implementation: Annotated[str | None, typer.Option(metavar="NAME", help="One that a plugin adds.")] = None,
    debug: console.Debug = False,
) -> None:
    """Print a kernel's whole text, ready to compile for a GPU."""
    from finbench.backends.source import kernel_text, text_implementation

    found = flags.registry_for(plugins).find(benchmark)
    language = BACKENDS[choose(backend, TEXT_BACKENDS, "kernel language")].language
    precision = choose(precision or found.default_precision, PRECISIONS, "precision")
    console.out_bytes(
        kernel_text(found, text_implementation(found, language, implementation), language, precision).encode()
    )
