"""What tells one case from another: in the caches' keys, and in a record's hashes and counts."""

import dataclasses
import shutil
from pathlib import Path

import pytest

import finbench
from finbench.backends.source import text_hash
from finbench.benchmarks.registry import registry
from finbench.jobs.case import Case, Outcome
from finbench.jobs.options import Measuring
from finbench.jobs.planning.tuned_shapes import key_of
from finbench.jobs.run.input_hash import input_hash, with_current_hashes
from finbench.jobs.run.reference_folders import with_reference_folders
from finbench.jobs.run.rows import make_row
from finbench.records.comparison import compare
from finbench.records.operation_counts import operation_counts
from finbench.records.reading import read_records
from finbench.spec import Problem
from made_up import GPU, SUITE_2_RECORDS, row, saved
from support import COUNTING, ROOT, TESTS, gpu, problem


@pytest.mark.parametrize(
    "other",
    [
        Case(problem("black-scholes", seed=1), GPU),
        Case(problem("black-scholes"), GPU, Measuring(validate="full")),
        Case(dataclasses.replace(problem("black-scholes"), share=(1, 2)), GPU),
    ],
    ids=["seed", "validate", "share"],
)
def test_only_the_same_problem_shares_its_references(other):
    case = Case(problem("black-scholes"), GPU)
    first, second, third, fourth = (each.reference_folder for each in with_reference_folders([case, other] * 2))
    assert (first, second) == (third, fourth)
    assert len({first, second, None}) == 3


def test_two_implementations_of_one_text_are_tuned_apart():
    benchmark = registry([COUNTING]).find("black-scholes")
    case = Case(Problem(benchmark, "fp32", 1000, benchmark.defaults, 0), GPU, implementation_name="second")
    twins = (case.implementation, dataclasses.replace(case.implementation, name="twin"))
    twin = dataclasses.replace(case.problem, benchmark=dataclasses.replace(benchmark, implementations=twins))
    assert key_of(case) != key_of(Case(twin, GPU, implementation_name="twin"))


def test_a_parameter_that_leaves_the_inputs_alone_leaves_their_hash():
    assert input_hash(problem("bonds", "fp64")) == input_hash(problem("bonds", "fp64", final_period="simple"))
    others = [problem("bonds", "fp64", seed=1), problem("bonds", "fp64", dataset="financebench")]
    others += [problem("bonds", "fp64"), problem("monte-carlo"), problem("monte-carlo", strike=41.0)]
    assert len(set(map(input_hash, others))) == len(others)


def run_of_suite_2(name):
    (record,) = read_records([SUITE_2_RECORDS / "h100.json.gz"])
    return next(case for case in record.cases if (case.benchmark, case.precision) == (name, "fp64"))


def test_released_records_have_the_hashes_that_their_inputs_have_today():
    released = read_records([TESTS / "released/records", TESTS / "records/schema-1"])
    stored = [case for record in released for case in record.cases]
    for case in stored:
        steps = {"steps": 10} if case.benchmark == "monte-carlo" else {}
        assert case.input_hash == input_hash(problem(case.benchmark, case.precision, case.size, **steps))
    # Suite 2's reference hashed every parameter.
    for name in ("bonds", "binomial"):
        (case,) = with_current_hashes([run_of_suite_2(name)])
        assert case.input_hash == input_hash(problem(name, "fp64", case.size))


def test_compare_and_history_say_that_inputs_differ_only_if_they_do():
    old = run_of_suite_2("bonds")
    for new_hash, differs in ((input_hash(problem("bonds", "fp64", old.size)), False), ("0" * 16, True)):
        new = dataclasses.replace(old, input_hash=new_hash, run_id="later")
        runs = [finbench.Run(case.run_id, (case,)) for case in (old, new)]
        (pair,), (track,) = finbench.compare(*runs).pairs, finbench.history(runs).tracks
        assert any(note.startswith("inputs") for note in pair.differences()) == differs
        assert len({build.runs[0].input_hash for build in track.builds}) == 1 + differs


def test_a_books_hash_follows_its_rows_and_not_its_file():
    def hash_of(name, **reading):
        return finbench.run("black-scholes", backend="numpy", input=name, **reading).cases[0].input_hash

    book = Path(shutil.copy(ROOT / "examples/options.csv", "book.csv"))
    Path("windows.csv").write_bytes(book.read_bytes().replace(b"\n", b"\r\n"))
    assert hash_of("book.csv") == hash_of("windows.csv") != hash_of("book.csv", value={"strike": 77})


@pytest.mark.parametrize("difference", [{"edited_text": "broken"}, {"build_options": ("-broken",)}])
def test_code_that_does_not_compile_is_not_pooled_with_other_code(difference):
    def crashed(**fields):
        case = Case(problem("black-scholes"), GPU, **{"edited_text": "good", **fields})
        return make_row("run", "", case, Outcome("error", "The kernel did not compile."))

    good = row(fields={"kernel_source": "file", "kernel_hash": text_hash("good")})
    comparison = compare([good], [good, crashed(**difference)], 0.05)
    assert ([pair.verdict for pair in comparison.pairs], len(comparison.only_new)) == (["same"], 1)
    assert [pair.verdict for pair in compare([good], [good, crashed()], 0.05).pairs] == ["broken"]
    assert [pair.verdict for pair in compare([good], [crashed(**difference)], 0.05).pairs] == ["broken"]


def test_only_a_benchmarks_own_kernels_have_its_operation_count():
    def is_counted(device=GPU, **fields):
        benchmark = registry([COUNTING]).find("black-scholes")
        case = Case(Problem(benchmark, "fp32", 1000, benchmark.defaults, 0), device, **fields)
        return "flops_per_item" in make_row("run", "", case, Outcome("skipped")).details

    assert is_counted()
    others = [{"implementation_name": "second"}, {"edited_text": "mine"}, {"device": gpu("jax:0")}]
    assert [is_counted(**fields) for fields in others] == [False] * 3
    # An older record has the count whatever ran.
    (record,) = read_records([saved("old", row(), row(fields={"kernel_source": "file"}))])
    assert [operation_counts(case) is not None for case in record.cases] == [True, False]
