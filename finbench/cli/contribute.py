"""finbench contribute"""

import dataclasses
import sys
from typing import TYPE_CHECKING

import typer

from finbench.backends import SLOW_TO_ASK
from finbench.cli import console, doctor, flags, score
from finbench.errors import NoDeviceError
from finbench.jobs.options import Flag, Options
from finbench.tables.files import as_path, check_writable

if TYPE_CHECKING:
    from finbench.jobs.score import SuiteRunner


def _ending(runner: "SuiteRunner | None") -> str:
    """How the run went, and whether its file is worth sending."""
    if not runner:
        return "No device was scored. If this machine has a GPU, send the file, as its report may show why."
    cases = runner.run.cases
    if unfinished := runner.plan.cases[len(cases) :]:
        problem = unfinished[0].problem
        return f"The run was stopped in {problem.benchmark.name}, {problem.precision}. If that hung, send the file."
    if runner.run.write_errors:
        return "The record couldn't be saved, so the file lacks results. Mend that, and run this again."
    if any(case.status in ("failed", "error") for case in cases):
        return "Not every case passed. Please send the file all the same, as a failure tells us as much as a score."
    if any(case.info.busy for case in cases):
        return "Other work may have slowed the run. If you can, run this again on a quiet machine before you send it."
    return "The run is complete. Please send the file."


@flags.taking(
    "device",
    "backend",
    "compiler",
    "timeout",
    "label",
    platform=Flag("P", "amd, nvidia, intel or apple; or cpu. Default: the best GPU.", again="refused"),
    precision=score.PRECISION,
    repeat=dataclasses.replace(score.REPEAT, default_text="3"),
    results=Flag("DIR", "Where the record and the file to send go.", default_text="results"),
)
def command(*, options: Options, debug: console.Debug = False) -> None:
    """Check this machine, score its GPU, and write one file to send to finbench. Nothing is uploaded.

    \b
      finbench contribute
      finbench contribute --platform intel --label "power limit 150 W"
    """
    from finbench.jobs.contribution import write_contribution
    from finbench.jobs.score import SuiteRunner, request_for
    from finbench.records.suite import newest_suite

    platform = "gpu" if (options.platform, options.device) == (None, None) else options.platform
    options = dataclasses.replace(options, platform=platform, tuned=False)
    selectors, folder = request_for(newest_suite(), options).selectors, as_path(options.results, "results")
    assert folder
    check_writable(folder / "finbench.zip", shown=folder)
    named = [name for name in SLOW_TO_ASK if any(selector.may_use(name) for selector in selectors)]

    # From here on the file is written whatever happens, since a missing or hung device is worth a report too.
    runner, report = None, doctor.Report()
    try:
        doctor.examine_machine(report, doctor.DEFAULT_TIMEOUT, named, options.compiler)
        report.add([""])
        runner = SuiteRunner("default", options, ["finbench", *sys.argv[1:]])
        exit_code = score.run_suite(runner, as_json=False)
    except NoDeviceError as error:
        report.add_prose(f"error: {error}")
        exit_code = error.exit_code
    finally:
        ending = _ending(runner)
        path = write_contribution(folder, [*report.public_lines, ending], runner.run if runner else None)
        console.err("", f"Wrote {path}", *console.prose(f"{ending} CONTRIBUTING.md says how to send it."))
    raise typer.Exit(exit_code)
