"""finbench export"""

from typing import Annotated

import typer

from finbench.cli import console, flags
from finbench.jobs.options import Flag, Options


@flags.taking(
    *("seed", "plugins"),
    backend=Flag("B", "openmp, sycl, hip or cuda.", again="refused"),
    precision=Flag("P", "fp32 or fp64. Default: the benchmark's.", again="refused"),
    size=Flag("N", "Items: 5M, 400k, 1e6 or 2^20. Default: the benchmark's.", again="refused"),
    params=Flag("NAME=VALUE", "Set a parameter. May be repeated.", names=("--set",)),
    implementation=Flag("NAME", "One that a plugin adds.", again="refused"),
)
def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    *,
    out: Annotated[str | None, flags.option("DIR", "A new or empty folder for the project.")] = None,
    options: Options,
    debug: console.Debug = False,
) -> None:
    """Write one case as a CMake project, which builds, checks and times itself with no Python.

    \b
      finbench export monte-carlo --backend cuda --size 10k --out paths
    """
    from finbench.jobs.export.project import export_project

    folder = export_project(benchmark, out, options)
    console.out(*console.prose(f"Wrote {folder}. Its README.md says how to build and run it."))
