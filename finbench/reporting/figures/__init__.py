"""A study's figures. Only cases that passed are drawn, and a caption names any device that its figure leaves out."""

from collections.abc import Callable, Iterator, Sequence

from finbench.records.comparison import grouped
from finbench.records.result import settings_beyond, shared_settings
from finbench.reporting.drawing import Picture, render, styled
from finbench.reporting.figures import convergence, devices, service, suite, sweeps
from finbench.reporting.figures.styles import Drawn, SeriesStyles, shown_of
from finbench.reporting.study import Point, Study
from finbench.reporting.study_tables import workload_title
from finbench.reporting.text import first_few

# What a picture is about, if not one benchmark. No benchmark's name has a space.
WHOLE_SUITE, DEVICES = "the suite", "the devices"
# How many of one benchmark's sets of parameters get figures of their own.
_MOST_WORKLOADS = 4
# The figures of one benchmark with one set of parameters.
KINDS: dict[str, Callable[[str, Sequence[Point], SeriesStyles], Iterator[Drawn]]] = {
    "speed-up": devices.speed_up,
    "end-to-end": devices.end_to_end,
    "accuracy": devices.accuracy,
    "throughput": sweeps.throughput,
    "latency": service.latency,
    "sustained": service.sustained,
    "threads": sweeps.threads,
    "scaling": sweeps.scaling,
    "convergence": convergence.convergence,
}
# What the records need for each kind.
NEEDS = {
    "roofline": "a case of at least a tenth of its default size, from a release that counts operations",
    "speed-up": "the baseline and another device, as --backend all gives",
    "accuracy": "both precisions, as --precision fp32,fp64 gives",
    "throughput": "two sizes or more, as --size 1k..10M gives",
    "error": "a benchmark of paths at two sizes or more",
    "scaling": "one case on two numbers of MPI ranks or more",
}


def _left_out(kind: str, drawn: Drawn, points: Sequence[Point], study: Study) -> str:
    """Sentences for a caption, on which of `points` the figure leaves out and why."""
    if drawn.points is None:
        return ""
    shown, case = {(point.series, point.case.precision) for point in drawn.points}, drawn.points[0].case
    reasons = {}
    for row in study.others:
        if row.case.benchmark == case.benchmark and row.case.params in {point.case.params for point in points}:
            reasons[row.series, row.case.precision] = "Did not pass"
    for point in sorted(points, key=lambda point: point.case.size == case.size):
        reason = "Run only at other sizes or settings"
        if kind == "speed-up" and point.case.size == case.size:
            reason = "Measured against another baseline" if point.baseline else "No baseline for"
        reasons[point.series, point.case.precision] = reason
    partly = {series for series, _ in shown}
    absent = [
        (reason, f"{series} in {precision}" if series in partly else series)
        for (series, precision), reason in reasons.items()
        if (series, precision) not in shown
    ]
    by_reason = grouped(absent, lambda each: each[0])
    return "".join(f" {reason}: {first_few(name for _, name in own)}." for reason, own in by_reason.items())


def _of_benchmark(
    name: str, points: Sequence[Point], study: Study, styles: SeriesStyles
) -> Iterator[tuple[str, Drawn, str]]:
    """Each figure, with its file's name and its caption."""
    workloads = grouped(points, lambda point: point.case.params)
    leading = next(row.case.params for row in study.headline if row.case.benchmark == name)
    chosen = sorted(workloads, key=lambda params: (params != leading, -len(workloads[params])))[:_MOST_WORKLOADS]
    note = shown_of(len(chosen), len(workloads), "sets of parameters", "those with the most cases")
    shared = shared_settings(point.case for point in points)
    for number, params in enumerate(chosen, 1):
        own = workloads[params]
        title = " ".join([name, *settings_beyond(own[0].case, shared)])
        stem = f"{name}-{number}" if len(workloads) > 1 else name
        for kind, draw in KINDS.items():
            for drawn in draw(title, own, styles):
                caption = f"{workload_title(name, own[0].case.settings)}. {drawn.caption}"
                yield f"{kind}-{stem}", drawn, caption + _left_out(kind, drawn, own, study) + note
    for drawn in sweeps.parameters(name, points, styles):
        yield (
            f"sweep-{name}-{drawn.suffix}",
            drawn,
            f"{name}. {drawn.caption}{_left_out('sweep', drawn, points, study)}",
        )
    others = set(convergence.GENERATORS) - {name} if name in convergence.GENERATORS else set()
    for drawn in convergence.error(name, points, [point for point in study.points if point.case.benchmark in others]):
        yield f"error-{name}", drawn, drawn.caption


def pictures(study: Study) -> list[Picture]:
    styles = SeriesStyles(study.points)
    with styled():
        found = [render(each.figure, "suite", each.caption, WHOLE_SUITE) for each in suite.overview(study, styles)]
        for each in suite.rooflines(study, styles):
            found.append(render(each.figure, f"roofline-{each.suffix}", each.caption, DEVICES))
        for name, points in grouped(study.points, lambda point: point.case.benchmark).items():
            for file, drawn, caption in _of_benchmark(name, points, study, styles):
                found.append(render(drawn.figure, file, caption, name))
    return found
