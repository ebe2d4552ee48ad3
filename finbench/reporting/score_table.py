"""Scores, as text and as JSON."""

import json
from collections.abc import Iterator, Sequence

from finbench.records.pooling import kernel_time
from finbench.records.suite import CASES, REFERENCE_SCORE, SUITE, reference_runs
from finbench.reporting.scores import Score, reference_release, reference_scores
from finbench.reporting.series import device_name
from finbench.reporting.text import aligned, counted, margin, seconds, three_digits, wrapped

# A setup's score in each of its precisions.
Entrant = Sequence[Score]


def meaning() -> str:
    reference = device_name(reference_runs(next(iter(CASES)), "fp32")[0])
    return (
        f"Suite {SUITE}. A score is {REFERENCE_SCORE:,} times the geometric mean, over {len(CASES)} benchmarks, of "
        f"the reference's kernel time over the device's. The reference is {reference}, with the kernels of "
        f"finbench {reference_release()}."
    )


def entrant_name(entrant: Entrant) -> str:
    """With whatever but the device could explain its scores."""
    remarks = []
    for score in (score for score in entrant if score.value):
        if score.has_other_kernels:
            build = "another build of " if score.release == reference_release() else ""
            remarks.append(f"kernels of {build}finbench {score.release}")
        if any(run.info.busy for runs in score.runs.values() for run in runs):
            remarks.append("on a busy machine")
    return entrant[0].name + (f" ({', '.join(dict.fromkeys(remarks))})" if remarks else "")


def score_cell(entrant: Entrant, precision: str) -> str:
    score = next((each for each in entrant if each.precision == precision), None)
    if not score or not score.value or not score.interval:
        return "none" if score else ""
    return f"{three_digits(score.value)} {margin(score.interval[0], score.value, score.interval[1])}"


def _breakdown(entrant: Entrant, width: int) -> Iterator[str]:
    yield from ("", *wrapped(entrant_name(entrant), width, hang="  "))
    if scored := [score for score in entrant if score.runs]:
        rows = [["benchmark", *(title for score in scored for title in (f"{score.precision} time", "ratio"))]]
        for name in CASES:
            rows.append([name])
            for score in scored:
                runs = score.runs.get(name)
                rows[-1] += (
                    [seconds(kernel_time(runs).value), three_digits(score.ratios[name].value)] if runs else ["-", ""]
                )
        yield from aligned(rows, width, right=range(1, 5))
    for score in entrant:
        tuned = sum(any(run.info.tuned for run in runs) for runs in score.runs.values())
        note = f", with tuned launch shapes in {counted(tuned, 'benchmark')}" * bool(tuned)
        line = f"{score.precision} score: {score_cell(entrant, score.precision)}"
        yield from wrapped(f"{line}. {score.reason}" if score.reason else line + note, width, hang="  ")
        if score.features:
            yield from wrapped(f"features: {', '.join(score.features)}", width, indent="  ", hang="  ")


def _standings(own: Sequence[Entrant], width: int) -> Iterator[str]:
    def identity(entrant: Entrant) -> tuple[str, str]:
        return entrant[0].case.run_id, entrant[0].case.device_id

    precisions = sorted({score.precision for entrant in own for score in entrant if score.value})

    def rank(entrant: Entrant) -> list[float]:
        values = {score.precision: score.value or 0 for score in entrant}
        return [-values.get(precision, 0) for precision in precisions]

    ours = set(map(identity, own))
    everyone = sorted([*own, *(each for each in reference_scores() if identity(each) not in ours)], key=rank)
    rows = [
        [
            f"{'>' if entrant in own else ' '} {entrant_name(entrant)}",
            *(score_cell(entrant, each) for each in precisions),
        ]
        for entrant in everyone
    ]
    yield from ("", "Among the reference results, with 95% intervals:")
    yield from aligned([["", *precisions], *rows], width, right=(1, 2))


def score_lines(entrants: Sequence[Entrant], width: int) -> Iterator[str]:
    yield from wrapped(meaning(), width)
    for entrant in entrants:
        yield from _breakdown(entrant, width)
    if scored := [entrant for entrant in entrants if any(score.value for score in entrant)]:
        yield from _standings(scored, width)


def score_json(entrants: Sequence[Entrant]) -> str:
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
        for entrant in entrants
        for score in entrant
    ]
    return json.dumps(objects, indent=1) + "\n"
