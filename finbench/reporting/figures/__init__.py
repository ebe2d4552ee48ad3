"""A benchmark's figures. A caption names any device that its figure leaves out."""

from collections.abc import Callable, Iterator, Sequence

from finbench.records.comparison import grouped
from finbench.records.result import settings_beyond, shared_settings
from finbench.reporting.figures import accuracy, convergence, service, sweeps
from finbench.reporting.figures.styles import Drawn, SeriesStyles, shown_of
from finbench.reporting.series import is_variant
from finbench.reporting.study import Point, Study
from finbench.reporting.study_tables import workload_title
from finbench.reporting.text import first_few

# How many of one benchmark's sets of parameters get figures of their own.
_MOST_WORKLOADS = 4
# The figures of the cases that passed, of one benchmark with one set of parameters.
KINDS: dict[str, Callable[[str, Sequence[Point], SeriesStyles], Iterator[Drawn]]] = {
    "throughput": sweeps.throughput,
    "latency": service.latency,
    "sustained": service.sustained,
    "threads": sweeps.threads,
    "scaling": sweeps.scaling,
}


def _left_out(drawn: Drawn, points: Sequence[Point], study: Study) -> str:
    """Sentences for a caption, on which of `points` the figure leaves out and why."""
    if drawn.points is None:
        return ""
    shown, case = {(point.series, point.case.precision) for point in drawn.points}, drawn.points[0].case
    reasons = {}
    for row in study.others:
        if row.case.benchmark == case.benchmark and row.case.params in {point.case.params for point in points}:
            reasons[row.series, row.case.precision] = "Did not pass"
    reasons |= {
        (point.series, point.case.precision): "Run only at other sizes or settings"
        for point in points
        if not point.rows[0].is_aside
    }
    partly = {series for series, _ in shown}
    absent = [
        (reason, f"{series} in {precision}" if series in partly else series)
        for (series, precision), reason in reasons.items()
        if (series, precision) not in shown
    ]
    by_reason = grouped(absent, lambda each: each[0])
    return "".join(f" {reason}: {first_few(name for _, name in own)}." for reason, own in by_reason.items())


def of_benchmark(name: str, study: Study, styles: SeriesStyles) -> Iterator[tuple[str, Drawn, str]]:
    """Each figure, with its file's name and its caption."""
    timed = [point for point in (*study.points, *study.inexact) if point.case.benchmark == name]
    if not timed:
        return
    workloads = grouped(timed, lambda point: point.case.params)
    leading = next(row.case.params for row in study.headline if row.case.benchmark == name)
    chosen = sorted(workloads, key=lambda params: (params != leading, -len(workloads[params])))[:_MOST_WORKLOADS]
    note = shown_of(len(chosen), len(workloads), "sets of parameters", "those with the most cases")
    shared = shared_settings(point.case for point in timed)
    for number, params in enumerate(chosen, 1):
        own = workloads[params]
        title = " ".join([name, *settings_beyond(own[0].case, shared)])
        stem = f"{name}-{number}" if len(workloads) > 1 else name
        passed = [point for point in own if point.case.status == "passed"]
        found = [(kind, drawn) for kind, draw in KINDS.items() if passed for drawn in draw(title, passed, styles)]
        is_about_precision = len(study.benchmarks) == 1 and len({point.case.precision for point in own}) > 1
        if is_about_precision or any(is_variant(point.case) for point in own):
            found[:0] = (("accuracy", drawn) for drawn in accuracy.accuracy(title, own))
        for kind, drawn in found:
            caption = f"{workload_title(name, own[0].case.settings)}. {drawn.caption}"
            yield f"{kind}-{stem}", drawn, caption + _left_out(drawn, passed, study) + note
    points = [point for point in timed if point.case.status == "passed" and not point.rows[0].is_aside]
    for drawn in sweeps.parameters(name, points, styles):
        yield f"sweep-{name}-{drawn.suffix}", drawn, f"{name}. {drawn.caption}{_left_out(drawn, points, study)}"
    others = set(convergence.GENERATORS) - {name} if name in convergence.GENERATORS else set()
    for drawn in convergence.error(name, points, [point for point in study.points if point.case.benchmark in others]):
        yield f"error-{name}", drawn, drawn.caption
