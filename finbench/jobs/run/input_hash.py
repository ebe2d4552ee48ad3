"""The hash by which records tell whether two cases had the same inputs."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable

from finbench.benchmarks import BUILT_IN
from finbench.errors import InputError
from finbench.records.reading import Record
from finbench.records.result import CaseResult
from finbench.spec import PRECISIONS, Problem
from finbench.spec.parameters import format_params

_HASHED_ITEMS = 1024


def _book_hash(*recipe: object) -> str:
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]


def _generated_hash(problem: Problem, settings: str) -> str:
    benchmark = problem.benchmark
    digest = hashlib.sha256(repr((benchmark.name, problem.precision, problem.size, settings, problem.seed)).encode())
    made = benchmark.generate(problem, 0, min(problem.size, _HASHED_ITEMS))
    for column in benchmark.inputs:
        digest.update(made[column.name].astype(column.dtype(problem.precision).newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]


def input_hash(problem: Problem) -> str:
    """A hash of the benchmark, precision and size; and of a user's rows, or else of the seed and the first items.

    Where items have inputs, those show what a parameter did to them, so only the dataset's name is added. Paths have no
    inputs but the parameters, so there all of those count.
    """
    benchmark, params = problem.benchmark, problem.params
    if problem.rows:
        return _book_hash(benchmark.name, problem.precision, problem.size, params["dataset"])
    counted = {name: value for name, value in params.items() if name == "dataset" or not benchmark.inputs}
    return _generated_hash(problem, format_params(counted))


@functools.lru_cache(1024)
def _rehash(stored: str, name: str, precision: str, size: int, settings: Iterable[tuple[str, str]], seed: int) -> str:
    benchmark, given = next((each for each in BUILT_IN if each.name == name), None), dict(settings)
    if not benchmark or precision not in PRECISIONS or size > benchmark.most_size:
        return stored
    try:
        params = {each.name: each.parse(given.get(each.name, each.default)) for each in benchmark.parameters}
    except InputError:
        return stored
    problem = Problem(benchmark, precision, size, params, seed)
    return input_hash(problem) if stored == _generated_hash(problem, format_params(given)) else stored


def with_current_hashes(cases: Iterable[CaseResult]) -> list[CaseResult]:
    """Recorded cases, each with the hash that its inputs have in this release.

    A schema 1 record may have hashed a book's file, or every parameter that a benchmark then had. Such a hash is
    replaced only if this release's inputs give it again, so a dataset that has really changed still shows. That takes
    the benchmark's generator, so `records.migration` can't do it.
    """

    def current(case: CaseResult) -> str | None:
        work = (case.benchmark, case.precision, case.size)
        if case.schema_version > 1 or not case.input_hash:
            return case.input_hash
        if case.info.input:
            return _book_hash(*work, case.settings.get("dataset"))
        return _rehash(case.input_hash, *work, tuple(case.settings.items()), case.seed)

    return [dataclasses.replace(case, input_hash=current(case)) for case in cases]


def with_current_inputs(records: Iterable[Record]) -> list[Record]:
    """The records, with `with_current_hashes` applied to their cases."""
    return [dataclasses.replace(record, cases=tuple(with_current_hashes(record.cases))) for record in records]
