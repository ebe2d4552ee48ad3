"""finbench tune"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.cli import console, flags
from finbench.cli.flags import option
from finbench.errors import DeviceError, InputError, NoDeviceError, ValidationError
from finbench.reporting.text import aligned, seconds

if TYPE_CHECKING:
    from finbench.benchmarks.base import Shape
    from finbench.harness.case import Case
    from finbench.harness.request import Request
    from finbench.tuning.search import Result
    from finbench.tuning.trial import Trial

_HEADER = ("benchmark", "device", "prec", "default", "time", "tuned", "time", "gain", "tried")


def _words(shape: "Shape") -> str:
    return f"{shape.work_group_size}×{shape.items_per_thread}×{shape.vector_width}"


def _title(case: "Case") -> str:
    problem = case.problem
    changed = [str(value) for name, value in problem.params.items() if value != problem.benchmark.defaults[name]]
    return " ".join([problem.benchmark.name, *changed])


def _cases(request: "Request") -> list["Case"]:
    """Numba and NumPy have no launch shape, so only CUDA and OpenCL devices are looked at."""
    import dataclasses

    from finbench.backends.source import LANGUAGES
    from finbench.hardware.selection import ranked
    from finbench.harness.plan import cases_for, choose_devices, why_not
    from finbench.tuning.cache import key_of

    selector = (*request.selectors, *request.optional_selectors)[0]
    if any(not any(map(each.may_use, LANGUAGES)) for each in request.selectors):
        raise InputError("Numba and NumPy have no launch shape to tune. Name a CUDA or OpenCL device.")
    if selector.backend is None:
        either = [dataclasses.replace(selector, backend=name) for name in LANGUAGES]
        devices = ranked(choose_devices([], either)[0])[:1]
    else:
        optional = [each for each in request.optional_selectors if each.backend in LANGUAGES]
        devices = choose_devices(request.selectors, optional)[0]
    console.announce((), devices, console.out)
    cases = cases_for(request, devices)
    reasons = dict.fromkeys(filter(None, map(why_not, cases)))
    if not (cases := [case for case in cases if not why_not(case)]):
        raise NoDeviceError("\n".join(reasons))
    if len({str(key_of(case.problem, case.device, case.threads)) for case in cases}) < len(cases):
        raise InputError(
            "One shape is kept for all these sizes or values, so give one. Only payoff and exercise get their own."
        )
    console.announce(reasons, (), console.out)
    return cases


def _search(case: "Case", timeout_s: float | None) -> "Result":
    from finbench.cli.progress import stage_bar
    from finbench.tuning.search import attempt_on_device, search
    from finbench.tuning.space import axes_of

    benchmark = case.problem.benchmark
    axes = axes_of(benchmark, case.device)
    tried = []
    with stage_bar() as show:

        def attempt(shape: "Shape") -> "Trial":
            tried.append(shape)
            done = min(len(tried) / (2 * sum(map(len, axes.values()))), 1)
            label = f"{_title(case)} {case.problem.precision} {_words(shape)}"
            return attempt_on_device(case, shape, timeout_s, lambda stage, _: show(f"{label}: {stage}", done))

        return search(benchmark.shape_on(case.device), axes, attempt)


def _row(case: "Case", result: "Result") -> list[str]:
    old, new = result.default.seconds, result.winner.seconds
    return [
        *(_title(case), case.device.id, case.problem.precision),
        *(_words(result.default.shape), seconds(old) if old else "none"),
        *((_words(result.winner.shape), seconds(new)) if new else ("none", "")),
        f"{old / new - 1:.0%}" if old and new else "",
        str(len(result.trials)),
    ]


def _finish(case: "Case", result: "Result", verbose: bool) -> int:
    """Say what was rejected, and keep the winner. Returns an exit code."""
    from finbench.tuning import cache

    for trial in result.trials:
        label = f"{_title(case)} {case.problem.precision} at {_words(trial.shape)} on {case.device.id}"
        if trial.failure:
            console.err(*console.prose(f"warning: {label} is rejected. {trial.failure}"))
        elif verbose and trial.seconds:
            console.err(f"{label}: {seconds(trial.seconds)}")
    if result.winner.seconds is None:
        return (ValidationError if any(trial.is_wrong for trial in result.trials) else DeviceError).exit_code
    try:
        cache.keep(case.problem, case.device, case.threads, result.winner.shape)
    except OSError as error:
        advice = "FINBENCH_TUNING_DIR names another folder."
        console.err(
            *console.prose(f"warning: Not kept, since {cache.folder()} can't be written: {error.strerror}. {advice}")
        )
    return 0


def command(
    benchmarks: Annotated[list[str] | None, typer.Argument(metavar="[BENCHMARK]", help="Default: all.")] = None,
    platform: flags.Platform = None,
    device: flags.Device = None,
    backend: Annotated[list[str] | None, option("LIST", "cuda, opencl or all.")] = None,
    precision: Annotated[list[str] | None, option("LIST", "fp32 or fp64. Default: the benchmark's.")] = None,
    size: Annotated[str | None, option("N", "The size to tune at. Default: the benchmark's.")] = None,
    settings: Annotated[list[str] | None, option("NAME=LIST", "Set a parameter. May be repeated.", "--set")] = None,
    threads: flags.Threads = None,
    timeout: Annotated[str | None, option("SECONDS", "The most that one shape may take, compiling included.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show every shape's time.")] = False,
    debug: console.Debug = False,
) -> None:
    """Find each kernel's fastest launch shape on a device, and keep it for later runs.

    A shape is work-group size × items per thread × vector width. Each is validated.
    `finbench run --no-tuned` ignores what is kept.
    """
    from finbench.harness.request import read_request

    flags.refuse_repeats(sys.argv[1:])
    request = read_request(
        benchmarks or "all",
        params=flags.settings(settings),
        platform=platform,
        device=device,
        backend=backend or None,
        precision=precision or None,
        size=size,
        threads=threads,
        timeout=timeout,
        tuned=False,
    )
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
