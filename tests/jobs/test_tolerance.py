"""`--tolerance`: an answer outside the benchmark's tolerance gets a time, and never passes."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.engine.allowance import Allowance
from finbench.engine.references import References
from finbench.engine.validation import Verdict, validate
from finbench.errors import InputError
from finbench.records.reading import read_records
from made_up import inexact, row, saved, suite_rows
from support import cli, edited, problem, quick_build, request_for, saved_rows


def run_with(device, addition, **options):
    """black-scholes, with something added to each price."""
    Path("mine.cl").write_text(edited("black-scholes", device.backend, ("price[i] = ", f"price[i] = {addition} + ")))
    options = {"size": 2000, "build_options": quick_build(device), **options}
    return finbench.run("black-scholes", kernel="mine.cl", device=device.id, **options)


def test_an_error_within_the_factor_is_inexact_and_has_times_and_error_columns(text_device):
    run = run_with(text_device, "REAL(0.01)", tolerance=1e4, sustain=0.05, results="runs")
    (case,) = read_records(["runs"])[0].cases
    assert (case.status, run.exit_code, 1 < case.error_ratio < 1e4) == ("inexact", 0, True)
    assert (case.rms_error, case.mean_error) == pytest.approx((0.01, 0.01), rel=0.01)
    assert all((case.kernel_median_s, case.end_to_end_s, case.sustained_s))
    assert json.loads(run.record.read_text())["benchmarks"][0]["name"].endswith("-mine.cl-inexact]")


@pytest.mark.parametrize(
    ("addition", "tolerance"), [("REAL(0.01)", 1), ("REAL(0.01)", 2), ("(i == 7 ? NAN : 0)", 1e30)]
)
def test_a_larger_error_still_fails(pocl, addition, tolerance):
    run = run_with(pocl, addition, tolerance=tolerance)
    assert (run.cases[0].status, run.cases[0].kernel_median_s, run.exit_code) == ("failed", None, 1)


def test_a_kernel_that_is_exact_only_in_the_case_that_is_timed_does_not_pass(pocl):
    """The audit's probe has another number of items."""
    (case,) = run_with(pocl, "(count == 2000 ? 0 : REAL(0.01))", tolerance=1e4).cases
    assert (case.status, case.error_ratio > 1, case.rms_error < 1e-3) == ("inexact", True, True)


def test_an_exact_case_passes_whatever_the_factor():
    result = cli("run black-scholes --backend numba --size 1k --tolerance 100")
    assert "Error on numba" in cli("rerun results --results again").words
    (case,) = saved_rows()
    assert (case["status"], "Error on numba fp32 1k: RMS" in result.words) == ("passed", True)
    assert abs(float(case["mean_error"])) < float(case["rms_error"]) < float(case["max_abs_error"])


@pytest.mark.parametrize(
    "verdict", [Verdict(fault="It wrote to its inputs."), Verdict(error_ratio=np.inf, fault="NaN")]
)
def test_no_factor_admits_a_fault_that_is_not_of_accuracy(verdict):
    assert Allowance(1e30).admit(verdict).failure


def judged(change, factor, mode="full", size=1000):
    own = problem("black-scholes", "fp64", size)
    inputs = own.inputs(0, size)
    prices = own.benchmark.reference(own, np.arange(size), inputs)["price"]
    references = References(own, mode, use_processes=False, budget_s=1e-4)
    return validate(own, 0, inputs, {"price": change(prices)}, references, factor)


def test_the_error_columns_are_the_root_mean_square_and_the_signed_mean():
    errors = judged(lambda prices: prices + np.resize([3.0, 3, 3, 9], 1000), 1).errors
    assert (errors.rms, errors.mean) == pytest.approx((27**0.5, 4.5))


def test_a_negative_price_is_never_within_the_tolerance_but_may_be_within_the_factor():
    verdict = judged(lambda prices: np.where(prices < 1e-16, -1e-17, prices), 1, size=100_000)
    assert "never negative" in verdict.failure
    assert Allowance(2).admit(verdict).failure is None


def test_items_outside_the_sample_are_still_scanned_after_an_admitted_error():
    def change(prices):
        return np.where(np.arange(len(prices)) == 543_210, np.nan, prices + 1e-9)

    assert judged(change, 1e9, "auto", 10**6).error_ratio == np.inf


@pytest.mark.parametrize("factor", ["0.5", "1e-3", "nan", "inf", "loose", "5%"])
def test_the_factor_is_a_number_from_1(factor):
    with pytest.raises(InputError, match="multiple of the benchmark's own"):
        request_for("black-scholes", tolerance=factor)


def test_an_inexact_case_is_never_scored():
    *cases, last = suite_rows()
    (score,) = finbench.score(saved("runs", *cases, inexact(last)))
    assert (score["score"], score["reason"].startswith("Inexact")) == (None, True)


@pytest.mark.parametrize(
    ("old", "new", "verdict"), [(row, inexact, "broken"), (inexact, row, "fixed"), (inexact, inexact, "slower")]
)
def test_an_inexact_case_compares_only_with_another(old, new, verdict):
    sides = (
        saved(name, row(time) if make is row else make(row(time)))
        for name, make, time in (("a", old, 1), ("b", new, 2))
    )
    assert [pair.verdict for pair in finbench.compare(*sides).pairs] == [verdict]


@pytest.mark.parametrize("change", [{"status": "passed"}, {"error_ratio": 1e6}, {"error_ratio": 0.5}])
def test_a_record_whose_status_does_not_match_its_error_is_damaged(change):
    with pytest.raises(InputError, match="error_ratio"):
        read_records([saved("runs", dataclasses.replace(inexact(row()), **change))])
