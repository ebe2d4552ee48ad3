"""The figure of an estimate's standard error against the number of paths."""

from collections.abc import Iterator, Sequence
from typing import Any

from finbench.records.comparison import grouped
from finbench.records.result import CaseResult, assignments
from finbench.reporting.drawing import add_legend, canvas, log_axis
from finbench.reporting.figures.styles import CURVE_POINTS, LARGEST_DRAWN, Drawn, rounded
from finbench.reporting.study import Point

# These two price the same options, so they share a figure.
GENERATORS = {"monte-carlo": "Philox", "quasi-monte-carlo": "Sobol"}
# Every device draws the same paths, so no line here has a device's colour.
_STYLES: tuple[dict[str, Any], ...] = (
    {"color": "0.15", "marker": "o"},
    {"color": "0.45", "marker": "s", "markerfacecolor": "white"},
)


def _by_size(points: Sequence[Point]) -> list[CaseResult]:
    """One case with an estimate for each size, in fp64 if there is one, on the paths that every device draws."""
    cases = (
        point.case
        for point in points
        if not point.case.info.own_draws
        and abs(point.case.estimate or 0) < LARGEST_DRAWN
        and 1 / LARGEST_DRAWN < (point.case.standard_error or 0) < LARGEST_DRAWN
    )
    return list({case.size: case for case in sorted(cases, key=lambda case: (case.size, case.precision))}.values())


def _sweeps(points: Sequence[Point]) -> dict[str, list[CaseResult]]:
    """The sweeps over size, by their parameters, with the longest first."""
    found = {params: _by_size(own) for params, own in grouped(points, lambda point: point.case.params).items()}
    return {
        params: cases
        for params, cases in sorted(found.items(), key=lambda item: -len(item[1]))
        if len(cases) >= CURVE_POINTS
    }


def error(title: str, points: Sequence[Point], beside: Sequence[Point]) -> Iterator[Drawn]:
    """Standard error against paths. `beside` has the other generator's points, drawn for the same option if run."""
    own, others = _sweeps(points), _sweeps(beside)
    # The two generators' figure is drawn once, with the first.
    if not own or (others and beside[0].case.benchmark < title):
        return
    params = next((each for each in own if each in others), next(iter(own)))
    lines = [own[params], *([others.get(params) or next(iter(others.values()))] if others else [])]
    lines.sort(key=lambda cases: cases[0].benchmark)
    is_relative = all(abs(case.estimate or 0) > 1 / LARGEST_DRAWN for cases in lines for case in cases)
    figure, axes = canvas(" and ".join(cases[0].benchmark for cases in lines), 2.3)
    handles, labels, heights = list[Any](), [], []
    for cases, style in zip(lines, _STYLES, strict=False):
        errors = [(case.standard_error or 0) / (abs(case.estimate or 0) if is_relative else 1) for case in cases]
        handles += axes.plot([case.size for case in cases], errors, **style)
        labels.append(GENERATORS.get(cases[0].benchmark, "standard error"))
        heights += errors
    sizes = sorted(case.size for cases in lines for case in cases)
    for power, label, dashes in ((0.5, "1/√n", ":"), (1, "1/n", "--")):
        slope = [max(heights) * (sizes[0] / size) ** power for size in sizes]
        handles += axes.plot(sizes, slope, color="0.65", linestyle=dashes, linewidth=0.8, zorder=1)
        labels.append(label)
    log_axis(axes.xaxis, "paths, n", sizes, rounded)
    quantity = "relative standard error" if is_relative else "standard error"
    log_axis(axes.yaxis, quantity, heights, lambda value: f"{value:.0e}")
    add_legend(figure, handles, labels)
    options = grouped(lines, lambda cases: ", ".join(assignments(cases[0].settings)))
    which = "; ".join(
        f"{' and '.join(cases[0].benchmark for cases in alike)} at {text}" for text, alike in options.items()
    )
    caption = f"The estimate's standard error against the number of paths, for {which}."
    if len(options) > 1:
        caption += " The two lines are of different options."
    yield Drawn(figure, caption)
