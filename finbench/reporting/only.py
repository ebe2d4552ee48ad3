"""`report --only`: keeping the cases that some words name."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from finbench.counts import format_count
from finbench.errors import InputError
from finbench.names import fold, suggestion
from finbench.records.comparison import grouped
from finbench.records.reading import Record
from finbench.records.result import CaseResult, assignments

Test = Callable[[str, CaseResult], bool]
# What a word may be. It is taken as the first kind that any case matches.
_KINDS: dict[str, Test] = {
    "benchmark": lambda word, case: word == fold(case.benchmark),
    "precision": lambda word, case: word == case.precision,
    "backend": lambda word, case: word == fold(case.backend),
    "device type": lambda word, case: word == case.device_type,
    "size": lambda word, case: word in (str(case.size), fold(format_count(case.size))),
    "parameter": lambda word, case: word in map(fold, assignments(case.settings)),
    "label": lambda word, case: word == fold(case.label or ""),
    "device": lambda word, case: word == case.device_id or word in fold(case.device_name),
}


def _kind(word: str, cases: Sequence[CaseResult]) -> str:
    for kind, test in _KINDS.items():
        if word and any(test(word, case) for case in cases):
            return kind
    names = dict.fromkeys(name for case in cases for name in (case.benchmark, case.backend, case.precision))
    raise InputError(
        f"--only {word!r} matches no case in these records.{suggestion(word, names)} It takes a "
        f"{', '.join(list(_KINDS)[:-1])} or device."
    )


def only(records: Sequence[Record], lists: Iterable[str]) -> list[Record]:
    """The records with only the cases that match a word of each kind. Each parameter is a kind of its own."""
    cases = [case for record in records for case in record.cases]
    words = [fold(word) for text in lists for word in text.split(",")]
    kinds = {word: _kind(word, cases) for word in words}
    groups = grouped(words, lambda word: (kinds[word], word.partition("=")[0] if kinds[word] == "parameter" else ""))

    def is_kept(case: CaseResult) -> bool:
        return all(any(_KINDS[kind](word, case) for word in alike) for (kind, _), alike in groups.items())

    kept = [
        dataclasses.replace(record, cases=tuple(filter(is_kept, record.cases)), case_count=record.finished)
        for record in records
    ]
    if not (kept := [record for record in kept if record.cases]):
        raise InputError(f"No case in these records matches all of --only {','.join(words)}.")
    return kept
