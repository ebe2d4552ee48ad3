"""finbench report"""

from typing import Annotated

from finbench.cli import console, flags
from finbench.cli.flags import option


def command(
    records: flags.Records,
    out: Annotated[str, option("DIR", "The folder to write.")],
    baseline: Annotated[
        str | None, option("NAME", "What speed-ups are over: a backend, or a device's id or name. Default: numba.")
    ] = None,
    only: flags.Only = None,
    force: flags.ForceFolder = False,
    debug: console.Debug = False,
) -> None:
    """Turn records into scores, tables, figures and a web page."""
    from finbench.jobs.run.input_hash import with_current_inputs
    from finbench.records.reading import read_records
    from finbench.reporting import only as filtering
    from finbench.reporting.caveats import record_caveats
    from finbench.reporting.report import write_report
    from finbench.reporting.study import make_study
    from finbench.tables.files import as_path

    folder = as_path(out, "--out")
    assert folder is not None
    chosen = filtering.only(read_records(records, console.note), only or ())
    study = make_study(with_current_inputs(chosen), baseline)
    console.announce(record_caveats(study.records), (), console.err)
    write_report(study, folder, only or (), force)
    console.out(f"Wrote {folder / 'index.html'}, with results.csv, report.tex, report.md and figures/ beside it.")
