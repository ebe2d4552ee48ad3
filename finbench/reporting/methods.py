"""What a paper must say about its runs, written from the records."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from finbench.backends import PYTHON, TEXT_BACKENDS, backend_named
from finbench.backends.cpp.compiler import FLAGS_SETTING
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import ENOUGH_RUNS, OTHER_DRIFT
from finbench.records.reading import Record
from finbench.records.result import CaseResult, assignments
from finbench.records.traits import build_options_of, features_of
from finbench.reporting.caveats import drifts_assumed, record_caveats
from finbench.reporting.series import is_port, plugin_name, threads_of
from finbench.reporting.study import Point, Study
from finbench.reporting.text import counted

_TIMERS = {"monotonic clock": "a monotonic clock", "wall clock": "the wall clock"}


def _listed(items: Iterable[object], joiner: str = ", ") -> str:
    *first, last = dict.fromkeys(map(str, items))
    return f"{joiner.join(first)}{joiner if joiner != ', ' else ' '}and {last}" if first else last


def _range(numbers: Iterable[int]) -> str:
    ordered = sorted(set(numbers))
    return f"{ordered[0]:,} to {ordered[-1]:,}" if ordered[1:] else f"{ordered[0]:,}"


def _device(point: Point) -> str:
    case = point.case
    if is_port(case):
        built = " ".join([str(case.info.compiler), *case.info.build_options])
        facts = [case.platform, built, threads_of(case), f"library hash {case.kernel_hash}"]
        return f"{case.device_name} through the port {case.implementation} ({', '.join(filter(None, facts))})"
    backend = backend_named(case.backend)
    facts = [f"driver {case.driver}"] if case.backend in TEXT_BACKENDS and backend.reaches_gpus else []
    facts += [" ".join((case.info.compiler or "").split()[:4]).rstrip(",")]
    facts += [threads_of(case), *(each.removeprefix(FLAGS_SETTING) for each in case.info.compiler_settings or ())]
    return f"{case.device_name} through {backend.title} ({', '.join(filter(None, facts))})"


def _host(record: Record) -> str:
    machine = record.machine
    software = f"Python {machine.python_version} and NumPy {machine.packages.get('numpy')}"
    return f"{machine.cpu.brand_raw} with {machine.system} {machine.release}, {software}"


def _timing(runs: list[CaseResult], points: Sequence[Point]) -> Iterator[str]:
    repeats = [len(point.rows) for point in points]
    timers = _listed(_TIMERS.get(run.info.timer or "", "device events") for run in runs)
    yield f"Each time is the median of {_range(run.samples or 0 for run in runs)} samples after a warm-up, by {timers}."
    if any(run.info.evicted_bytes for run in runs):
        yield "On GPUs the cache was evicted before each sample."
    if tuned := sum(run.info.tuned for run in runs):
        yield f"In {tuned} of {len(runs)} cases the launch shape came from `finbench tune`."
    if features := sorted({name for run in runs for name in features_of(run)}):
        yield f"Where a GPU had passed their trials, the kernels used these hardware features: {', '.join(features)}."
    if portable := sum(run.info.portable for run in runs):
        yield f"In {portable} of {len(runs)} cases the kernels used nothing that is particular to a maker."
    if ranks := [run.ranks for run in runs if run.scaling]:
        yield f"Under MPI, {_range(ranks)} ranks started each sample at a barrier, and its time is the slowest one's."
    if shared := sum(run.info.shared for run in runs):
        yield f"In {shared} of {len(runs)} cases, ranks shared a device or cores."
    yield "Kernel time covers all the device's work and no transfers."
    if ports := [run.implementation for run in runs if is_port(run)]:
        yield f"For a port ({_listed(ports)}) it includes the call and the wait, and leaves out the averaging of paths."
    yield "End-to-end time runs from host arrays to host results."
    if any(run.info.slices > 1 for run in runs):
        yield "On GPUs, a large case's transfers and kernels overlap in it."
    if max(repeats) > 1:
        yield f"Each case ran {_range(repeats)} times, in separate processes, and we give the geometric mean."
    if max(repeats) >= ENOUGH_RUNS:
        yield f"Where a case ran {ENOUGH_RUNS} times or more, its 95% interval comes from the spread between runs."
    if few := [point.runs for point in points if len(point.rows) < ENOUGH_RUNS]:
        yield f"With under {ENOUGH_RUNS} runs, a time's 95% interval is from the noise seen, and understates drift."
        yield f"A speed-up's then assumes a standard deviation between runs of {drifts_assumed(few)}."
        yield f"With transfers, it assumes {OTHER_DRIFT:.0%} on any device."


def _validation(runs: list[CaseResult]) -> Iterator[str]:
    if drawn := [run for run in runs if run.info.own_draws]:
        which = _listed(
            f"{run.benchmark} through {run.implementation or backend_named(run.backend).title}" for run in drawn
        )
        yield f"For {which}, the code drew its own random numbers, and was checked statistically against the reference."
        if not (runs := [run for run in runs if not run.info.own_draws]):
            return
    yield f"{'Other outputs' if drawn else 'Outputs'} were checked, element by element, against a float64 reference."
    if own := [run.implementation or run.benchmark for run in runs if run.info.own_grid]:
        yield f"For {_listed(own)}, which lays out its own grid, the tolerance was a grid's error."
    if shares := [100 * (run.checked or 0) / run.size for run in runs if run.checked != run.size]:
        yield f"In {len(shares)} of {len(runs)} cases that was on a seeded sample, of {min(shares):.2g}% or more."
    stated = [f"{run.benchmark} in {run.precision}, {text}" for run in runs if (text := run.info.tolerance)]
    if stated:
        yield f"The tolerances were: {_listed(stated, '; ')}."
    if any("scale" in text for text in stated):
        yield "An option's scale is its spot plus its strike, each grown by any negative rate."
    yield f"The largest error was {100 * max(run.error_ratio or 0 for run in runs):.2g}% of its tolerance."


def methods_paragraph(study: Study) -> str:
    runs = [run for point in study.points for run in point.runs]
    if not runs:
        return " ".join(["No case in these records passed, so there is no result.", *record_caveats(study.records)])
    versions, devices = _listed(run.finbench_version for run in runs), _listed(map(_device, study.points), "; ")
    sentences = [
        f"We ran finbench {versions} on {devices}.",
        f"The hosts were: {_listed(map(_host, study.records), '; ')}.",
        *_timing(runs, study.points),
        *_validation(runs),
    ]
    if count := len(study.others):
        sentences.append(f"{counted(count, 'further case')} did not pass, and gave no result.")
    return " ".join([*sentences, *record_caveats(study.records)])


def _launcher(case: CaseResult) -> str:
    return f"mpirun -n {case.ranks} " if case.scaling else ""


def _command_for(cases: list[CaseResult]) -> str:
    """The command that repeats cases which ran from Python or pytest, and differ only in size."""
    case = cases[0]
    sizes = (each.size // each.ranks if each.scaling == "weak" else each.size for each in cases)
    device = ["--port", str(case.info.port_file)] if is_port(case) else ["--device", case.device_id]
    words = ["finbench", "run", case.benchmark, *device, "--precision", case.precision]
    words += ["--compiler", case.info.compiler_command] if case.info.compiler_command else []
    words += ["--size", ",".join(dict.fromkeys(map(format_count, sizes))), "--seed", str(case.seed)]
    settings = dict(case.settings)
    if case.info.input:
        words += ["--input", case.info.input.name]
        settings.pop("dataset", None)
    words += [word for setting in assignments(settings) for word in ("--set", setting)]
    words += ["--threads", str(case.threads)] if case.threads else []
    words += ["--implementation", case.implementation] if plugin_name(case) else []
    words += ["--validate", "full"] if case.info.validate == "full" else []
    words += ["--portable"] if case.info.portable else []
    words += ["--mpi", "--scaling", case.scaling] if case.scaling else []
    words += ["--build-options", options] if (options := build_options_of(case)) else []
    words += ["--kernel", case.info.kernel_file or "FILE"] if case.kernel_source == "file" else []
    return _launcher(case) + shlex.join(words)


def record_commands(record: Record) -> list[str]:
    if record.machine.command is not None:
        return [_launcher(record.cases[0]) + shlex.join(record.machine.command)]
    built_in = [case for case in record.cases if case.backend != PYTHON.name]
    alike = grouped(built_in, lambda case: (case.benchmark, case.device_id, case.precision, case.params, case.seed))
    in_pytest = ["pytest  # on the tests that hold your own pricers"] if len(built_in) < len(record.cases) else []
    return [*in_pytest, *map(_command_for, alike.values())]


def commands(study: Study) -> list[str]:
    """The command that repeats each run."""
    return list(dict.fromkeys(line for record in study.records for line in record_commands(record)))
