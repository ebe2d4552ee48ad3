"""finbench doctor"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from finbench.cli import console, flags
from finbench.counts import parse_seconds
from finbench.errors import DeviceError, ValidationError

DEFAULT_TIMEOUT = "60"
_UNKNOWN_CAUSE = "Update its driver. If that doesn't help, send this report to the driver's makers, or to finbench's."


def _without_home(line: str) -> str:
    """What is printed gets pasted into public places. A path keeps the rest, as it may be part of a fix to type."""
    home = str(Path("~").expanduser())
    hide = os.name == "posix" and len(home) > 1
    return line.replace(f"'{home}/", "~/'").replace(f"{home}/", "~/") if hide else line


class Report:
    """Prints the findings as they come, and keeps a copy with no folder, host or user name."""

    def __init__(self) -> None:
        self.public_lines: list[str] = []

    def add(self, lines: Iterable[str], are_public: bool = False) -> None:
        from finbench.records.privacy import public_text

        for line in lines:
            self.public_lines.append(line if are_public else public_text(line))
            console.out(_without_home(line))

    def add_prose(self, text: str) -> None:
        """It is wrapped last, since that could split a name."""
        from finbench.records.privacy import public_text

        self.public_lines += public_text(text).splitlines()
        console.out(*console.prose(_without_home(text)))


def examine_machine(report: Report, timeout: str, backends: Sequence[str], compiler: str | None) -> int:
    """Test each device, add to the report, and return the exit code."""
    from finbench.jobs.doctor import examine, plugin_problems
    from finbench.reporting import findings
    from finbench.selection.diagnosis import diagnose, gather
    from finbench.selection.discovery import discover_with
    from finbench.selection.failures import explain_failure

    timeout_s = parse_seconds(timeout, "timeout")
    evidence = gather(discover_with(backends, compiler))
    report.add(findings.machine_lines(evidence.system), are_public=True)
    problems = [*map(str, diagnose(evidence)), *plugin_problems(timeout_s)]
    codes = {DeviceError.exit_code for probe in evidence.probes if probe.faults or probe.unusable}
    for probe in evidence.probes:
        report.add(findings.backend_lines(probe, evidence))
        for device in probe.devices:
            error, trials = examine(device, timeout_s)
            verdict = "passed" if error is None else "failed" if isinstance(error, ValidationError) else "error"
            report.add([findings.device_line(device, verdict), *findings.feature_lines(trials)])
            if error:
                console.show_traceback(error)
                codes.add(error.exit_code)
                what = "gave a wrong answer" if verdict == "failed" else "couldn't run a kernel"
                advice = explain_failure(device, str(error)) or _UNKNOWN_CAUSE
                problems.append(f"{device.id} {what}. {error}\n{advice}")

    for number, problem in enumerate(problems, 1):
        report.add([""])
        report.add_prose(f"Problem {number}: {problem}")
    if not problems:
        report.add(["", "No problem was found. Every device priced a book of options correctly."])
    return min(codes, default=0)


def command(
    timeout: Annotated[str, flags.option("SECONDS", "The most that each device's test may take.")] = DEFAULT_TIMEOUT,
    backends: flags.MoreBackends = None,
    compiler: flags.Compiler = None,
    debug: console.Debug = False,
) -> None:
    """Test every device and its features, and say why one is missing or broken and how to fix it."""
    raise typer.Exit(examine_machine(Report(), timeout, backends or (), compiler))
