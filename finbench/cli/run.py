"""finbench run"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finbench.cli import console
from finbench.errors import InputError
from finbench.names import fold

if TYPE_CHECKING:
    from finbench.harness.plan import Plan
    from finbench.harness.runner import Runner


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def _settings(assignments: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as steps=100, not {assignment!r}.")
        if fold(name) in settings:
            raise InputError(f"--set gives {name} twice. To try several values, list them: {name}=A,B.")
        settings[fold(name)] = value
    return settings


def _refuse_repeats(words: list[str]) -> None:
    """A second --size adds to the first, so a second --device that silently replaced one would mislead."""
    flags = [fold(word.partition("=")[0]) for word in words]
    for flag in ("--platform", "--device", "--seed", "--threads", "--kernel"):
        if flags.count(flag) > 1:
            raise InputError(f"{flag} takes one value. Run once for each, with --csv FILE to collect the rows.")


def _announce(plan: "Plan", show: Callable[..., None]) -> None:
    from finbench.hardware.selection import flags_for, ranked

    for warning in plan.warnings:
        console.err(*console.prose(f"warning: {warning}"))
    for device in plan.chosen:
        show(*console.prose(f"Device {device.id}: {device.name} ({device.type}, {device.platform} {device.driver})"))
    if plan.left_out:
        console.err(f"  left out of --backend all, with no matching device: {', '.join(plan.left_out)}")
    for device in ranked(plan.found):
        if device not in plan.chosen and device.backend != "numpy":
            console.err(f"  also {device.id} ({device.name}): {flags_for(device, plan.found)}")


def _report(runner: "Runner", show: Callable[..., None], print_csv: bool) -> None:
    from finbench.records.csv_file import HEADER, csv_row
    from finbench.reporting.run_table import reason_lines, result_lines

    run = runner.run
    show(*result_lines(run.cases, console.width()), *reason_lines(run.cases, ("skipped", "failed"), console.width()))
    if print_csv:
        console.out(HEADER, *map(csv_row, run.cases), exact=True)
    for error in runner.errors:
        console.show_traceback(error)
    console.err(*reason_lines(run.cases, ("error",), console.width()))
    if any(case.status == "error" and case.kernel_source == "builtin" for case in run.cases):
        console.err("", "`finbench doctor` tests each device, and prints a report to attach to a bug.")
    for message in run.write_errors:
        console.err("", *console.prose(f"error: {message}"))
    if run.record and not run.write_errors:
        console.err("", f"Saved {run.record} and .csv")


def command(
    benchmarks: Annotated[list[str], typer.Argument(metavar="BENCHMARK", help="Names from `finbench list`, or all.")],
    platform: Annotated[
        str | None,
        _option("P", "amd, nvidia, intel or apple (that maker's GPUs); gpu or cpu; or a runtime, such as pocl."),
    ] = None,
    device: Annotated[str | None, _option("D", "An id from `finbench devices`, or part of a name.")] = None,
    backend: Annotated[
        list[str] | None, _option("LIST", "cuda, opencl, numba, numpy, or all (the first three).")
    ] = None,
    precision: Annotated[list[str] | None, _option("LIST", "fp32 or fp64. Default: the benchmark's.")] = None,
    size: Annotated[list[str] | None, _option("LIST", "Items: 5M, 400k, 1e6, 2^20, or 1k..100M in tens.")] = None,
    settings: Annotated[list[str] | None, _option("NAME=LIST", "Set a parameter. May be repeated.", "--set")] = None,
    seed: Annotated[str, _option("N", "Seeds the inputs and the paths.")] = "0",
    validate: Annotated[str, _option("MODE", "auto checks a sample of a large case; full checks every item.")] = "auto",
    threads: Annotated[str | None, _option("N", "Threads on a CPU. Default: all cores.")] = None,
    timeout: Annotated[str | None, _option("SECONDS", "The most that one case may take, compiling included.")] = None,
    kernel: Annotated[str | None, _option("FILE", "Run this edited copy of `finbench source`'s text.")] = None,
    output: Annotated[str | None, _option("FILE", "Write one case's inputs and outputs: .csv, .tsv, .parquet.")] = None,
    results: Annotated[str, _option("DIR", "Where the run's JSON and CSV records go.")] = "results",
    csv: Annotated[str | None, _option("FILE", "Also append the rows to this CSV. With -, print it.")] = None,
    label: Annotated[str | None, _option("TEXT", "A note to keep in every row.")] = None,
    repeat: Annotated[str, _option("N", "Run the whole sweep N times, in fresh processes.")] = "1",
    energy: Annotated[bool, typer.Option("--energy", help="Also measure joules per item, on NVIDIA.")] = False,
    debug: console.Debug = False,
) -> None:
    """Run, validate and time benchmarks.

    A LIST is one value, or several with commas. Every combination is run.

    \b
      finbench run black-scholes --platform amd
      finbench run all --backend all --precision fp32,fp64
      finbench run monte-carlo --size 1k..1M --set steps=50,250
    """
    from finbench.cli.progress import progress_bar
    from finbench.harness.request import read_request
    from finbench.harness.runner import Runner

    _refuse_repeats(sys.argv[1:])
    request = read_request(
        benchmarks,
        params=_settings(settings or []),
        platform=platform,
        device=device,
        backend=backend or None,
        precision=precision or None,
        size=size or None,
        seed=seed,
        validate=validate,
        threads=threads,
        timeout=timeout,
        output=output,
        kernel=kernel,
        label=label,
        repeat=repeat,
        energy=energy,
    )
    print_csv = csv == "-"
    show = console.err if print_csv else console.out
    runner = Runner(request, results, None if print_csv else csv, ["finbench", *sys.argv[1:]])
    _announce(runner.plan, show)
    try:
        with progress_bar(len(runner.plan.cases)) as on_progress:
            runner.execute(on_progress)
    except console.Stopped:
        console.err("", f"Stopped after {len(runner.run.cases)} of {len(runner.plan.cases)} cases.")
        raise
    finally:
        _report(runner, show, print_csv)
    raise typer.Exit(runner.run.exit_code)
