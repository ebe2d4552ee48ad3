"""finbench tune"""

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.backends import TEXT_BACKENDS
from finbench.cli import console, flags
from finbench.errors import DeviceError, InputError, NoDeviceError, ValidationError
from finbench.jobs.options import Flag, Options
from finbench.reporting.text import aligned, seconds

if TYPE_CHECKING:
    from finbench.jobs.case import Case
    from finbench.jobs.planning.request import Request
    from finbench.jobs.tune.search import Findings
    from finbench.jobs.tune.trial import Trial
    from finbench.spec import Shape

_HEADER = ("benchmark", "device", "prec", "default", "time", "tuned", "time", "gain", "tried")


def _words(shape: "Shape") -> str:
    return f"{shape.work_group_size}×{shape.items_per_thread}×{shape.vector_width}" + "".join(
        f" {name}={value}" for name, value in shape.own.items()
    )


def _title(case: "Case") -> str:
    problem = case.problem
    changed = [str(value) for name, value in problem.params.items() if value != problem.benchmark.defaults[name]]
    return " ".join([problem.benchmark.name, *{case.implementation_name} - {"default"}, *changed])


def _cases(request: "Request") -> list["Case"]:
    from finbench.jobs.planning.plan import cases_for, choose_text_devices, why_not_as_text
    from finbench.jobs.planning.tuned_shapes import key_of

    devices = choose_text_devices(request, "launch shape to tune")
    console.announce(request.warnings, devices, console.out)
    cases = cases_for(dataclasses.replace(request, thread_counts=[request.threads]), devices)
    reasons = dict.fromkeys(filter(None, map(why_not_as_text, cases)))
    if not (cases := [case for case in cases if not why_not_as_text(case)]):
        raise NoDeviceError("\n".join(reasons))
    if len({str(key_of(case)) for case in cases}) < len(cases):
        raise InputError(
            "One shape is kept for all these sizes or values, so give one. "
            "Only those that pick the code, such as payoff, get their own."
        )
    console.announce(reasons, (), console.out)
    return cases


def _search(case: "Case", timeout_s: float | None) -> "Findings":
    from finbench.cli.progress import stage_bar
    from finbench.jobs.planning.tuned_shapes import axes_of, default_shape
    from finbench.jobs.run.reference_folders import with_reference_folders
    from finbench.jobs.tune.search import attempt_on_device, search

    axes = axes_of(case)
    tried = []
    # Listing the case twice gets it a folder, in which the first shape leaves the reference for the others.
    with stage_bar() as show, contextlib.closing(with_reference_folders([case, case])) as cases:
        case = next(cases)

        def attempt(shape: "Shape") -> "Trial":
            tried.append(shape)
            done = min(len(tried) / (2 * sum(map(len, axes.values()))), 1)
            label = f"{_title(case)} {case.problem.precision} {_words(shape)}"
            return attempt_on_device(case, shape, timeout_s, lambda stage, _: show(f"{label}: {stage}", done))

        return search(default_shape(case), axes, attempt)


def _row(case: "Case", result: "Findings") -> list[str]:
    old, new = result.default.seconds, result.winner.seconds
    return [
        *(_title(case), case.device.id, case.problem.precision),
        *(_words(result.default.shape), seconds(old) if old else "none"),
        *((_words(result.winner.shape), seconds(new)) if new else ("none", "")),
        f"{old / new - 1:.0%}" if old and new else "",
        str(len(result.trials)),
    ]


def _finish(case: "Case", result: "Findings", verbose: bool) -> int:
    """Say what was rejected, and keep the winner. Returns an exit code."""
    from finbench.jobs.planning import tuned_shapes

    for trial in result.trials:
        label = f"{_title(case)} {case.problem.precision} at {_words(trial.shape)} on {case.device.id}"
        if trial.failure:
            console.err(*console.prose(f"warning: {label} is rejected. {trial.failure}"))
        elif verbose and trial.seconds:
            console.err(f"{label}: {seconds(trial.seconds)}")
    if result.winner.seconds is None:
        return (ValidationError if any(trial.is_wrong for trial in result.trials) else DeviceError).exit_code
    try:
        tuned_shapes.keep(case, result.winner.shape)
    except OSError as error:
        advice = "FINBENCH_TUNING_DIR names another folder."
        console.err(
            *console.prose(
                f"warning: Not kept, since {tuned_shapes.folder()} can't be written: {error.strerror}. {advice}"
            )
        )
    return 0


@flags.taking(
    *("platform", "device", "compiler", "precision", "params", "build_options", "portable", "plugins"),
    "implementation",
    backend=Flag("LIST", f"{', '.join(TEXT_BACKENDS)} or all.", again="adds"),
    size=Flag("N", "The size to tune at. Default: the benchmark's."),
    threads=flags.ONE_THREAD_COUNT,
    timeout=Flag("SECONDS", "The most that one shape may take, compiling included."),
)
def command(
    benchmarks: Annotated[list[str] | None, typer.Argument(metavar="[BENCHMARK]", help="Default: all.")] = None,
    *,
    options: Options,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show every shape's time.")] = False,
    debug: console.Debug = False,
) -> None:
    """Find each kernel's fastest launch shape on a device, and keep it for later runs.

    A shape is work-group size × items per thread × vector width. Each is validated.
    `finbench run --no-tuned` ignores what is kept.
    """
    from finbench.jobs.planning.request import read_request

    request = read_request(benchmarks or "all", dataclasses.replace(options, tuned=False))
    rows, codes = [], {0}
    try:
        for case in _cases(request):
            result = _search(case, request.timeout_s)
            codes.add(_finish(case, result, verbose))
            rows.append(_row(case, result))
    finally:
        if rows:
            console.out("", *aligned([_HEADER, *rows], console.width(), right=(4, 6, 7, 8)))
    raise typer.Exit(ValidationError.exit_code if ValidationError.exit_code in codes else max(codes))
