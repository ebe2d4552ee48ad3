"""finbench doctor"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from finbench.cli import console, flags
from finbench.counts import parse_seconds
from finbench.errors import DeviceError, ValidationError

DEFAULT_TIMEOUT = "60"
_UNKNOWN_CAUSE = "Update its driver. If that doesn't help, send this report to the driver's makers, or to finbench's."


def print_report(lines: Iterable[str]) -> None:
    """The report gets pasted into public places, so the home folder is cut from it."""
    home = str(Path("~").expanduser())
    hide = os.name == "posix" and len(home) > 1
    console.out(*(line.replace(f"'{home}/", "~/'").replace(f"{home}/", "~/") if hide else line for line in lines))


def examine_machine(
    show: Callable[[Iterable[str]], None], timeout: str, backends: Sequence[str], compiler: str | None
) -> int:
    """Test each device, show the report as it grows, and return the exit code."""
    from finbench.jobs.doctor import examine, plugin_problems
    from finbench.reporting import findings
    from finbench.selection.diagnosis import diagnose, gather
    from finbench.selection.discovery import discover_with
    from finbench.selection.failures import explain_failure

    timeout_s = parse_seconds(timeout, "timeout")
    evidence = gather(discover_with(backends, compiler))
    show(findings.machine_lines(evidence.system))
    problems = [*map(str, diagnose(evidence)), *plugin_problems(timeout_s)]
    codes = {DeviceError.exit_code for probe in evidence.probes if probe.faults or probe.unusable}
    for probe in evidence.probes:
        show(findings.backend_lines(probe, evidence))
        for device in probe.devices:
            error, trials = examine(device, timeout_s)
            verdict = "passed" if error is None else "failed" if isinstance(error, ValidationError) else "error"
            show([findings.device_line(device, verdict), *findings.feature_lines(trials)])
            if error:
                console.show_traceback(error)
                codes.add(error.exit_code)
                what = "gave a wrong answer" if verdict == "failed" else "couldn't run a kernel"
                advice = explain_failure(device, str(error)) or _UNKNOWN_CAUSE
                problems.append(f"{device.id} {what}. {error}\n{advice}")

    for number, problem in enumerate(problems, 1):
        show(["", *console.prose(f"Problem {number}: {problem}")])
    if not problems:
        show(["", "No problem was found. Every device priced a book of options correctly."])
    return min(codes, default=0)


def command(
    timeout: Annotated[str, flags.option("SECONDS", "The most that each device's test may take.")] = DEFAULT_TIMEOUT,
    backends: flags.MoreBackends = None,
    compiler: flags.Compiler = None,
    debug: console.Debug = False,
) -> None:
    """Test every device and its features, and say why one is missing or broken and how to fix it."""
    raise typer.Exit(examine_machine(print_report, timeout, backends or (), compiler))
