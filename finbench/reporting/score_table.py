"""Scores, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from finbench.records.comparison import grouped
from finbench.records.result import downloaded_paths
from finbench.records.suite import REFERENCE_SCORE, Suite
from finbench.reporting.scores import Score, reference_scores
from finbench.reporting.text import (
    aligned,
    counted,
    digits_for,
    seconds,
    significant,
    with_margin,
    with_prefix,
    wrapped,
)

# A setup's score in each of its precisions.
SetupScores = Sequence[Score]


def figure_titles(suite: Suite) -> dict[str, str]:
    """The figures that the suite rates, and what a column of each is called."""
    titles = {"time_s": "sustained" if suite.sustain_s else "kernel", "end_to_end_s": "end-to-end"}
    return titles | {"energy_j": "energy"} if suite.sustain_s else titles


def by_suite(setups: Sequence[SetupScores]) -> list[list[SetupScores]]:
    """Only scores from one suite compare."""
    return list(grouped(setups, lambda scores: (scores[0].suite.number, scores[0].suite.size_class)).values())


def meaning(suite: Suite) -> str:
    time = f"time after {suite.sustain_s:g} s of launches back to back" if suite.sustain_s else "kernel time"
    text = (
        f"Suite {suite.number}, {suite.size_class} class. A score is {REFERENCE_SCORE:,} times the geometric mean, "
        f"over {len(suite.cases)} benchmarks, of the reference's {time} over the device's. The end-to-end score "
        "is the same for the time from the host's inputs to the host's results."
    )
    if not (reference := suite.reference):
        return text
    return f"{text} The reference is {reference.name}, with the kernels of finbench {reference.release}."


def remarks_on(scores: SetupScores) -> str:
    """Anything besides the device that could explain its scores, to follow its name."""
    remarks = []
    for score in (score for score in scores if score.value):
        if score.has_other_kernels and (reference := score.suite.reference):
            build = "another build of " if score.release == reference.release else ""
            remarks.append(f"kernels of {build}finbench {score.release}")
        kinds = {downloaded_paths(run) for runs in score.runs.values() for run in runs if run.estimate is not None}
        if (reference := score.suite.reference) and kinds - {reference.downloaded_paths}:
            remarks.append(f"{'less' if reference.downloaded_paths else 'more'} to download than the reference")
        if any(run.info.busy for runs in score.runs.values() for run in runs):
            remarks.append("on a busy machine")
    return f" ({', '.join(dict.fromkeys(remarks))})" if remarks else ""


def setup_title(scores: SetupScores) -> str:
    return scores[0].name + remarks_on(scores)


def score_cell(scores: SetupScores, precision: str, figure: str = "time_s") -> str:
    if not (score := next((each for each in scores if each.precision == precision), None)):
        return ""
    if not (rating := score.rating(figure)):
        return "none"
    return with_margin(rating.value, rating.interval)


def _benchmark_rows(score: Score) -> list[list[str]]:
    """Each benchmark's figures, and their ratios to the reference's."""
    columns = [[score.precision, *score.suite.cases]]
    for figure, title in figure_titles(score.suite).items():
        own = {name: each[figure].value for name, each in score.figures.items() if figure in each}
        shown = {
            name: with_prefix(value, "J") if figure == "energy_j" else seconds(value) for name, value in own.items()
        }
        ratios = {
            name: significant(r.value, digits_for(r.value, r.interval)) for name, r in score.ratios(figure).items()
        }
        for heading, cells in ((title, shown), ("ratio", ratios)):
            if cells:
                columns.append([heading, *(cells.get(name, "-") for name in score.suite.cases)])
    return [list(row) for row in zip(*columns, strict=True)]


def _breakdown(scores: SetupScores, width: int) -> Iterator[str]:
    yield from ("", *wrapped(setup_title(scores), width, hang="  "))
    for score in scores:
        if score.runs:
            yield from ("", *aligned(_benchmark_rows(score), width, right=range(1, 7)))
        tuned = sum(any(run.info.tuned for run in runs) for runs in score.runs.values())
        note = f", with tuned launch shapes in {counted(tuned, 'benchmark')}" if tuned else ""
        line = f"{score.precision} score: {score_cell(scores, score.precision)}"
        yield from wrapped(f"{line}. {score.reason}" if score.reason else line + note, width, hang="  ")
        for figure, title in list(figure_titles(score.suite).items())[1:]:
            if score.rating(figure):
                yield f"{score.precision} {title} score: {score_cell(scores, score.precision, figure)}"
        if score.features:
            yield from wrapped(f"features: {', '.join(score.features)}", width, indent="  ", hang="  ")


def _ranking(own: Sequence[SetupScores], width: int) -> Iterator[str]:
    def identity(scores: SetupScores) -> tuple[str, str]:
        return scores[0].case.run_id, scores[0].case.device_id

    suite, ours = own[0][0].suite, set(map(identity, own))
    others = [each for each in reference_scores() if each[0].suite is suite and identity(each) not in ours]
    figures = list(figure_titles(suite).items())[:2]
    for precision in sorted({score.precision for scores in own for score in scores if score.value}):
        values = [
            (score.value, scores) for scores in (*own, *others) for score in scores if score.precision == precision
        ]
        ranked = [scores for value, scores in sorted(values, key=lambda each: -(each[0] or 0)) if value]
        if len(ranked) < 2:
            continue
        cells = [[score_cell(scores, precision, figure) for figure, _ in figures] for scores in ranked]
        header, *lines = aligned([[title for _, title in figures], *cells], width, right=(0, 1))
        among = "Among the reference results" if any(scores not in own for scores in ranked) else "Ranked"
        yield from ("", f"{among} in {precision}, with 95% intervals:", header)
        for line, scores in zip(lines, ranked, strict=True):
            # A long name goes on under its own start.
            margin = f"{line}  {'>' if scores in own else ' '} "
            first, *rest = wrapped(setup_title(scores), max(width - len(margin), 20))
            yield from (margin + first, *(" " * len(margin) + each for each in rest))


def score_lines(setups: Sequence[SetupScores], width: int) -> Iterator[str]:
    for number, own in enumerate(by_suite(setups)):
        if number:
            yield ""
        yield from wrapped(meaning(own[0][0].suite), width)
        for scores in own:
            yield from _breakdown(scores, width)
        if scored := [scores for scores in own if any(score.value for score in scores)]:
            yield from _ranking(scored, width)


def _rating_fields(score: Score, figure: str, prefix: str) -> dict[str, Any]:
    rating, ratios = score.rating(figure), score.ratios(figure)
    return {
        f"{prefix}score": rating.value if rating else None,
        f"{prefix}interval": list(rating.interval) if rating else None,
        f"{prefix}ratios": {name: ratios[name].value if name in ratios else None for name in score.suite.cases},
    }


def score_fields(setups: Sequence[SetupScores]) -> list[dict[str, Any]]:
    """What `score --json` prints."""
    return [
        {
            "suite": score.suite.number,
            "class": score.suite.size_class,
            "device_name": score.case.device_name,
            "backend": score.case.backend,
            "precision": score.precision,
            "reason": score.reason,
            "name": score.name,
            "finbench_version": score.release,
            "other_kernels": score.has_other_kernels,
            "portable": score.case.info.portable,
            "features": score.features,
            "threads": score.case.threads,
            "figures": {name: {key: each.value for key, each in own.items()} for name, own in score.figures.items()},
            **_rating_fields(score, "time_s", ""),
            **_rating_fields(score, "end_to_end_s", "end_to_end_"),
            **_rating_fields(score, "energy_j", "energy_"),
        }
        for scores in setups
        for score in scores
    ]
