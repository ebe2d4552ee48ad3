"""What `finbench compare` does, from its arguments to its comparison."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from finbench.errors import InputError
from finbench.jobs.run.input_hash import with_current_hashes
from finbench.jobs.sides import Side, read_threshold, records_of
from finbench.names import choose
from finbench.records.comparison import FAIL_ON, Comparison, compare, grouped, workload_key
from finbench.records.pooling import METRICS
from finbench.records.privacy import public_text
from finbench.reporting.caveats import comparison_caveats
from finbench.reporting.only import only_on_each_side
from finbench.reporting.text import first_few


def _words(value: str | Iterable[str], choices: Iterable[str], kind: str) -> list[str]:
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(dict.fromkeys(choose(word, choices, kind) for part in parts for word in str(part).split(",")))


def _ambiguity(comparison: Comparison) -> Iterator[str]:
    """A sentence, if both sides have cases that are left unpaired because one side ran them in several ways."""
    sides = [grouped((runs[0] for runs in alone), workload_key) for alone in (comparison.only_old, comparison.only_new)]
    shared = [key for key in sides[0] if key in sides[1]]
    for name, side in zip(("OLD", "NEW"), sides, strict=True):
        if cases := [case for key in shared if side[key][1:] for case in side[key]]:
            ways = first_few(f"{case.device_name} through {case.backend}" for case in cases)
            words = (
                getattr(cases[0], each)
                for each in ("backend", "device_id", "label")
                if len({getattr(case, each) for case in cases}) > 1
            )
            example = f", as in `--only {word}`" if (word := next(filter(None, words), None)) else ""
            advice = f"Choose one with --only{example}."
            yield f"{name} ran the same cases in several ways ({ways}), so they can't be paired. {advice}"


def compare_sides(
    old: Side,
    new: Side,
    threshold: float | str,
    metric: str | Iterable[str],
    fail_on: str | Iterable[str],
    only: Sequence[str],
) -> Comparison:
    limit, reasons = read_threshold(threshold), _words(fail_on, FAIL_ON, "reason to fail")
    metrics = _words(metric, METRICS, "metric") or ["kernel"]
    notes: list[str] = []
    olds, news = only_on_each_side([records_of(old, notes.append), records_of(new, notes.append)], only)
    before, after = (with_current_hashes(case for record in side for case in record.cases) for side in (olds, news))
    comparison = compare(before, after, limit, metrics)
    ambiguity = list(_ambiguity(comparison))
    if not comparison.pairs and (ambiguity or not (before and "missing" in reasons)):
        one, other = (side if isinstance(side, str) else name for side, name in ((old, "OLD"), (new, "NEW")))
        raise InputError(
            " ".join(ambiguity)
            or f"No case in {one} matches one in {other}. A match has the same benchmark, precision, size, parameters "
            "and number of ranks."
        )
    warnings = (*dict.fromkeys(map(public_text, notes)), *ambiguity, *comparison_caveats(comparison, olds, news))
    return dataclasses.replace(comparison, fail_on=reasons, warnings=warnings)
