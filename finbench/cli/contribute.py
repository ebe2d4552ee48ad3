"""finbench contribute"""

import dataclasses
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from finbench.cli import console, doctor, flags, score
from finbench.errors import NoDeviceError
from finbench.jobs.options import Flag, Options
from finbench.names import fold
from finbench.tables.files import as_path

if TYPE_CHECKING:
    from finbench.jobs.score import SuiteRunner


def _advice(runner: "SuiteRunner | None") -> str:
    cases = runner.run.cases if runner else ()
    if not runner:
        return "If this machine has such a device, send the file: the report may show why finbench missed it."
    if len(cases) < len(runner.plan.cases):
        return "The run was stopped, so the file has no score. Send it if a case hung."
    if any(case.status in ("failed", "error") for case in cases):
        return "Not every case passed. Please send the file all the same, as a failure tells us as much as a score."
    if any(case.info.busy for case in cases):
        return "Other work may have slowed the run. If you can, run this again on a quiet machine before you send it."
    return "Please send the file."


@flags.taking(
    "device",
    "backend",
    "compiler",
    "timeout",
    "label",
    platform=Flag("P", "amd, nvidia, intel or apple; or cpu. Default: the best GPU.", again="refused"),
    precision=Flag("LIST", "fp32 or fp64. Default: both.", again="adds"),
    repeat=Flag("N", "Run the suite N times, which measures the drift.", default_text="3"),
    results=Flag("DIR", "Where the record and the file to send go.", default_text="results"),
)
def command(*, options: Options, debug: console.Debug = False) -> None:
    """Check this machine, score its GPU, and write one file to send to finbench. Nothing is uploaded.

    \b
      finbench contribute
      finbench contribute --platform intel --label "power limit 150 W"
    """
    from finbench.jobs.contribution import write_contribution
    from finbench.jobs.score import SuiteRunner

    if (options.platform, options.device, options.backend) == (None, None, None):
        options = dataclasses.replace(options, platform="gpu")
    runner, report, folder = None, list[str](), as_path(options.results, "results")
    assert folder

    def show(lines: Iterable[str]) -> None:
        report.extend(lines := list(lines))
        doctor.print_report(lines)

    # The flags are checked first. A missing device is no reason to stop, since the report is then what matters.
    try:
        runner = SuiteRunner("default", dataclasses.replace(options, tuned=False), ["finbench", *sys.argv[1:]])
    except NoDeviceError as error:
        refusal = error
    named = [name for listed in options.backend or () for name in listed.split(",") if fold(name.strip()) != "all"]
    doctor.examine_machine(show, doctor.DEFAULT_TIMEOUT, named, options.compiler)
    show([""])
    if not runner:
        report.append(f"error: {refusal}")
    try:
        exit_code = score.run_suite(runner, as_json=False) if runner else console.show_error(refusal)
    finally:
        path = write_contribution(folder, report, runner.run if runner else None)
        console.err("", f"Wrote {path}", *console.prose(f"{_advice(runner)} CONTRIBUTING.md says how."))
    raise typer.Exit(exit_code)
