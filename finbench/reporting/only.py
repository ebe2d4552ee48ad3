"""`--only`: keeping the cases that some words name."""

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
    "kernel file": lambda word, case: word == fold(case.kernel_file or ""),
    "label": lambda word, case: word == fold(case.label or ""),
    "device": lambda word, case: word == case.device_id or word in fold(case.device_name),
}
_OF_A_SETUP = ("backend", "device type", "kernel file", "label", "device")


def _kind(word: str, cases: Sequence[CaseResult]) -> str:
    for kind, test in _KINDS.items():
        if word and any(test(word, case) for case in cases):
            return kind
    names = dict.fromkeys(name for case in cases for name in (case.benchmark, case.backend, case.precision))
    raise InputError(
        f"--only {word!r} matches no case in these records.{suggestion(word, names)} It takes a "
        f"{', '.join(list(_KINDS)[:-1])} or device."
    )


def only_on_each_side(sides: Sequence[Sequence[Record]], lists: Iterable[str]) -> list[list[Record]]:
    """Each side's records, with only the cases that match a word of each kind. Each parameter is a kind of its own.

    Words that choose among setups leave alone a side that has none of them, so that two devices can be compared.
    """
    words = [fold(word) for text in lists for word in text.split(",")]
    every = [case for records in sides for record in records for case in record.cases]
    kinds = {word: _kind(word, every) for word in words}
    groups = grouped(words, lambda word: (kinds[word], word.partition("=")[0] if kinds[word] == "parameter" else ""))

    def kept(records: Sequence[Record]) -> list[Record]:
        cases = [case for record in records for case in record.cases]
        left = set(map(id, cases))
        for (kind, _), alike in groups.items():
            matching = {id(case) for case in cases if any(_KINDS[kind](word, case) for word in alike)}
            if matching or kind not in _OF_A_SETUP:
                left &= matching
        found = (
            dataclasses.replace(
                record, cases=tuple(case for case in record.cases if id(case) in left), case_count=record.finished
            )
            for record in records
        )
        return [record for record in found if record.cases]

    found = list(map(kept, sides))
    if words and not any(found):
        raise InputError(f"No case in these records matches all of --only {','.join(words)}.")
    return found


def only(records: Sequence[Record], lists: Iterable[str]) -> list[Record]:
    return only_on_each_side([records], lists)[0]
