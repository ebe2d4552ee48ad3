"""finbench report"""

from typing import Annotated

import typer

from finbench.cli import console
from finbench.names import choose


def command(
    records: Annotated[list[str], typer.Argument(metavar="RECORD_OR_DIR", help="Records, or folders of them.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write.")],
    baseline: Annotated[str, typer.Option(metavar="BACKEND", help="What speed-ups are measured against.")] = "",
    debug: console.Debug = False,
) -> None:
    """Turn records into tables, figures and a web page."""
    from finbench.backends import BACKENDS
    from finbench.errors import InputError
    from finbench.records.reading import read_records
    from finbench.reporting.caveats import record_caveats
    from finbench.reporting.report import write_report
    from finbench.reporting.study import make_study
    from finbench.tables.files import as_path

    folder = as_path(out, "--out")
    assert folder is not None
    study = make_study(read_records(records), choose(baseline or "numba", (*BACKENDS, "python"), "baseline"))
    for caveat in record_caveats(study.records):
        console.err(*console.prose(f"warning: {caveat}"))
    if baseline and not any(point.baseline for point in study.points):
        raise InputError(
            f"No case passed on the {study.baseline} backend in these records, so it can't be the baseline."
        )
    notes = write_report(study, folder)
    console.out(f"Wrote {folder / 'index.html'}, with results.csv, report.tex, report.md and figures/ beside it.")
    for note in notes:
        console.err(*console.prose(note))
