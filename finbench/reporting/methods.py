"""What a paper must say about its runs, written from the records."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from finbench.backends import PYTHON
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import ENOUGH_RUNS, OTHER_DRIFT, QUIET_GPU_DRIFT, assumed_drift
from finbench.records.reading import Record
from finbench.records.result import CaseResult, assignments
from finbench.records.traits import build_options_of, features_of
from finbench.reporting.caveats import record_caveats
from finbench.reporting.series import code_title, is_port, plugin_name
from finbench.reporting.study import Point, Study

_TIMERS = {"monotonic clock": "a monotonic clock", "wall clock": "the wall clock"}
_DRIFTS = {
    QUIET_GPU_DRIFT: "on a quiet discrete GPU",
    OTHER_DRIFT: "on a CPU, on a disturbed or integrated GPU, or with transfers",
}
_NOT_PASSED = {"failed": "failed", "error": "ended in an error", "inexact": "had errors beyond the tolerance"}


def _listed(items: Iterable[object], joiner: str = ", ") -> str:
    *first, last = dict.fromkeys(map(str, items))
    return f"{joiner.join(first)}{joiner if joiner != ', ' else ' '}and {last}" if first else last


def _range(numbers: Iterable[int]) -> str:
    ordered = sorted(set(numbers))
    return f"{ordered[0]:,} to {ordered[-1]:,}" if ordered[1:] else f"{ordered[0]:,}"


def _devices(points: Sequence[Point]) -> Iterator[str]:
    for hardware, own in grouped(points, lambda point: point.rows[0].hardware).items():
        titles = (f"the port {code_title(p.case)}" if is_port(p.case) else code_title(p.case) for p in own)
        yield f"{hardware} through {_listed(titles)}"


def _timing(runs: list[CaseResult], points: Sequence[Point]) -> Iterator[str]:
    repeats = [len(point.rows) for point in points]
    timers = _listed(_TIMERS.get(run.info.timer or "", "device events") for run in runs)
    evicted = ", with a GPU's cache evicted before each" if any(run.info.evicted_bytes for run in runs) else ""
    samples = _range(run.samples or 0 for run in runs)
    yield f"Each time is the median of {samples} samples after a warm-up, by {timers}{evicted}."
    yield "Kernel time has no transfers, and end-to-end time runs from host arrays to host results."
    if any(map(is_port, runs)):
        yield "A port's time includes the call and the wait, and leaves out the averaging of paths."
    if features := sorted({name for run in runs for name in features_of(run)}):
        yield f"Where a GPU had passed their trials, the kernels used these hardware features: {', '.join(features)}."
    for count, what in (
        (sum(run.info.tuned for run in runs), "the launch shape was tuned"),
        (sum(run.info.portable for run in runs), "the kernels used nothing that is particular to a maker"),
        (sum(run.info.shared for run in runs), "ranks shared a device or cores"),
    ):
        if count:
            yield f"In {count} of {len(runs)} cases {what}."
    if ranks := [run.ranks for run in runs if run.scaling]:
        yield f"Under MPI, {_range(ranks)} ranks started each sample at a barrier, and its time is the slowest one's."
    if max(repeats) > 1:
        yield f"We give the geometric mean of {_range(repeats)} runs in separate processes."
    if max(repeats) >= ENOUGH_RUNS:
        yield f"With {ENOUGH_RUNS} runs or more, 95% intervals come from their spread."
    if few := [point.runs for point in points if len(point.rows) < ENOUGH_RUNS]:
        drifts = sorted({assumed_drift(runs)[0] for runs in few})
        assumed = " and ".join(f"{each:.0%} {_DRIFTS[each]}" for each in drifts)
        assumed += "" if OTHER_DRIFT in drifts else f", and {OTHER_DRIFT:.0%} with transfers"
        yield (
            f"With under {ENOUGH_RUNS} runs, a time's interval shows only noise, and a speed-up's assumes a standard "
            f"deviation between runs of {assumed}."
        )


def _validation(runs: list[CaseResult]) -> Iterator[str]:
    if drawn := [run for run in runs if run.info.own_draws]:
        which = _listed(run.implementation or code_title(run) for run in drawn)
        yield f"Code that drew its own random numbers ({which}) was checked statistically."
        if not (runs := [run for run in runs if not run.info.own_draws]):
            return
    shares = [100 * (run.checked or 0) / run.size for run in runs if run.checked != run.size]
    sampled = f" (in {len(shares)} of {len(runs)} cases on a sample, of {min(shares):.2g}% or more)" if shares else ""
    yield (
        f"{'Other outputs' if drawn else 'Outputs'} were checked one by one against a float64 reference{sampled}, and "
        f"the largest error was {100 * max(run.error_ratio or 0 for run in runs):.2g}% of its tolerance."
    )
    if own := [run.implementation or run.benchmark for run in runs if run.info.own_grid]:
        yield f"For {_listed(own)}, which lays out its own grid, the tolerance was a grid's error."


def methods_paragraph(study: Study) -> str:
    """The tables of machines and of tolerances have the particulars."""
    runs = [run for point in study.points for run in point.runs]
    sentences = ["No case in these records passed."]
    if runs:
        versions = _listed(run.finbench_version for run in runs)
        ran = f"We ran finbench {versions} on {_listed(_devices(study.points), '; ')}."
        sentences = [ran, *_timing(runs, study.points), *_validation(runs)]
    if counts := Counter(row.case.status for row in study.others if row.case.status != "skipped"):
        which = _listed(f"{count:,} {_NOT_PASSED[status]}" for status, count in counts.items())
        sentences.append(f"Of the cases that are in no score or speed-up, {which}.")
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
    words += ["--tolerance", f"{case.info.tolerance_factor:g}"] if case.info.tolerance_factor > 1 else []
    words += ["--portable"] if case.info.portable else []
    words += ["--mpi", "--scaling", case.scaling] if case.scaling else []
    words += ["--build-options", options] if (options := build_options_of(case)) else []
    words += ["--kernel", case.info.kernel_file or "FILE"] if case.kernel_source == "file" else []
    return _launcher(case) + shlex.join(words)


def record_commands(record: Record) -> list[str]:
    if record.machine.command is not None:
        return [_launcher(record.cases[0]) + shlex.join(record.machine.command)]
    built_in = [case for case in record.cases if case.backend != PYTHON.name]
    alike = grouped(
        built_in,
        lambda case: (case.benchmark, case.device_id, case.precision, case.params, case.seed, case.kernel_file),
    )
    in_pytest = ["pytest  # on the tests that hold your own pricers"] if len(built_in) < len(record.cases) else []
    return [*in_pytest, *map(_command_for, alike.values())]


def commands(study: Study) -> list[str]:
    """The command that repeats each run."""
    return list(dict.fromkeys(line for record in study.records for line in record_commands(record)))
