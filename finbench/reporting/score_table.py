"""Scores, as text and as JSON."""

import json
from collections.abc import Iterator, Sequence

from finbench.records.pooling import kernel_time
from finbench.records.suite import CASES, REFERENCE_SCORE, SUITE, reference_runs
from finbench.reporting.scores import Score, reference_release, reference_scores
from finbench.reporting.series import device_name
from finbench.reporting.text import aligned, counted, margin, seconds, three_digits, wrapped

# A setup's score in each of its precisions.
SetupScores = Sequence[Score]


def meaning() -> str:
    reference = device_name(reference_runs(next(iter(CASES)), "fp32")[0])
    return (
        f"Suite {SUITE}. A score is {REFERENCE_SCORE:,} times the geometric mean, over {len(CASES)} benchmarks, of "
        f"the reference's kernel time over the device's. The reference is {reference}, with the kernels of "
        f"finbench {reference_release()}."
    )


def setup_title(scores: SetupScores) -> str:
    """The setup's name, with anything besides the device that could explain its scores."""
    remarks = []
    for score in (score for score in scores if score.value):
        if score.has_other_kernels:
            build = "another build of " if score.release == reference_release() else ""
            remarks.append(f"kernels of {build}finbench {score.release}")
        if any(run.info.busy for runs in score.runs.values() for run in runs):
            remarks.append("on a busy machine")
    return scores[0].name + (f" ({', '.join(dict.fromkeys(remarks))})" if remarks else "")


def score_cell(scores: SetupScores, precision: str) -> str:
    score = next((each for each in scores if each.precision == precision), None)
    if not score or not score.value or not score.interval:
        return "none" if score else ""
    return f"{three_digits(score.value)} {margin(score.interval[0], score.value, score.interval[1])}"


def _breakdown(scores: SetupScores, width: int) -> Iterator[str]:
    yield from ("", *wrapped(setup_title(scores), width, hang="  "))
    if scored := [score for score in scores if score.runs]:
        rows = [["benchmark", *(title for score in scored for title in (f"{score.precision} time", "ratio"))]]
        for name in CASES:
            rows.append([name])
            for score in scored:
                runs = score.runs.get(name)
                rows[-1] += (
                    [seconds(kernel_time(runs).value), three_digits(score.ratios[name].value)] if runs else ["-", ""]
                )
        yield from aligned(rows, width, right=range(1, 5))
    for score in scores:
        tuned = sum(any(run.info.tuned for run in runs) for runs in score.runs.values())
        note = f", with tuned launch shapes in {counted(tuned, 'benchmark')}" if tuned else ""
        line = f"{score.precision} score: {score_cell(scores, score.precision)}"
        yield from wrapped(f"{line}. {score.reason}" if score.reason else line + note, width, hang="  ")
        if score.features:
            yield from wrapped(f"features: {', '.join(score.features)}", width, indent="  ", hang="  ")


def _ranking(own: Sequence[SetupScores], width: int) -> Iterator[str]:
    def identity(scores: SetupScores) -> tuple[str, str]:
        return scores[0].case.run_id, scores[0].case.device_id

    precisions = sorted({score.precision for scores in own for score in scores if score.value})

    def rank(scores: SetupScores) -> list[float]:
        values = {score.precision: score.value or 0 for score in scores}
        return [-values.get(precision, 0) for precision in precisions]

    ours = set(map(identity, own))
    everyone = sorted([*own, *(each for each in reference_scores() if identity(each) not in ours)], key=rank)
    rows = [
        [
            f"{'>' if scores in own else ' '} {setup_title(scores)}",
            *(score_cell(scores, each) for each in precisions),
        ]
        for scores in everyone
    ]
    yield from ("", "Among the reference results, with 95% intervals:")
    yield from aligned([["", *precisions], *rows], width, right=(1, 2))


def score_lines(setups: Sequence[SetupScores], width: int) -> Iterator[str]:
    yield from wrapped(meaning(), width)
    for scores in setups:
        yield from _breakdown(scores, width)
    if scored := [scores for scores in setups if any(score.value for score in scores)]:
        yield from _ranking(scored, width)


def score_json(setups: Sequence[SetupScores]) -> str:
    objects = [
        {
            "suite": SUITE,
            "device_name": score.case.device_name,
            "backend": score.case.backend,
            "precision": score.precision,
            "score": score.value,
            "interval": score.interval,
            "reason": score.reason,
            "name": score.name,
            "finbench_version": score.release,
            "other_kernels": score.has_other_kernels,
            "portable": score.case.info.portable,
            "features": score.features,
            "threads": score.case.threads,
            "ratios": {name: score.ratios[name].value if name in score.runs else None for name in CASES},
        }
        for scores in setups
        for score in scores
    ]
    return json.dumps(objects, indent=1) + "\n"
