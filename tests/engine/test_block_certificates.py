"""The check of a large problem with early exercise: a few blocks of paths, and the device's sums over them all."""

from dataclasses import replace

import numpy as np
import pytest

from finbench.benchmarks import certificates, heston_greeks, longstaff_schwartz
from finbench.jobs.case import Case
from finbench.reference.certificate import walk_back
from support import check_by_blocks, problem, verdict_of

LSM, HESTON = "longstaff-schwartz", "heston-greeks"


@pytest.fixture(autouse=True)
def _by_blocks(monkeypatch):
    check_by_blocks(monkeypatch)


def answers(device, own):
    """The outputs and the evidence."""
    with Case(own, device).executor().load(0, own.size) as chunk:
        chunk.round_trip()
        return {name: values.copy() for name, values in (chunk.outputs | chunk.workspace.download_evidence()).items()}


def worst_check(own, outputs):
    return max(own.benchmark.certify(own, {}, outputs, False, 1).checks, key=lambda check: check.error_ratio)


@pytest.mark.parametrize(
    ("name", "size", "params"),
    [
        (LSM, 30_001, {"steps": 12}),
        (LSM, 30_001, {"steps": 12, "spot": 60.0}),
        (LSM, 30_001, {"steps": 5, "volatility": 0.0}),
        (LSM, 30_001, {"steps": 1}),
        (HESTON, 2100, {"steps": 6}),
        (HESTON, 2100, {"steps": 6, "exercise": "european"}),
    ],
)
def test_right_kernels_pass(device, name, size, params):
    verdict = verdict_of(device, problem(name, "fp64", size, **params), "auto")
    assert (verdict.failure, "blocks of" in verdict.sample) == (None, True)
    assert verdict.checked < size


def test_the_paths_that_are_walked_do_not_grow_with_the_problem(device, monkeypatch):
    walked, walk = [], certificates._walk
    monkeypatch.setattr(certificates, "_walk", lambda *given: walked.append(given[1]) or walk(*given))
    totals = []
    for size in (2**16, 2**19):
        assert verdict_of(device, problem(LSM, "fp64", size, steps=3), "auto").failure is None
        totals.append(sum(paths.stop - paths.start for paths in walked))
        assert walked.count(max(walked)) == 1
        assert max(walked).stop == size
        walked.clear()
    assert totals[1] < 1.4 * totals[0] < 2**16


def test_validate_full_and_code_without_evidence_have_every_path_walked(device):
    own = problem(LSM, "fp64", 30_001, steps=4)
    assert (verdict_of(device, own, "full").checked, verdict_of(device, own, "full").sample) == (30_001, "")
    outputs = answers(device, own)
    for evidence in ({"block_sums": outputs.pop("block_sums") * np.nan}, {}):
        assert own.benchmark.certify(own, {}, outputs | evidence, False, 1).share == 1


def test_a_fit_from_other_paths_fails_though_its_payoffs_follow_from_it(device):
    own = problem(LSM, "fp64", 30_001, steps=2)
    outputs = answers(device, own)
    outputs["fits"] = answers(device, replace(own, size=15_000))["fits"]
    simulate, *terms = longstaff_schwartz._model(own)
    outputs["payoff"] = walk_back(*simulate(slice(0, own.size)), *terms, outputs["fits"], 0).payoffs
    check = worst_check(own, outputs)
    assert ("distance from least squares" in check.name, check.error_ratio > 1000) == (True, True)


@pytest.mark.parametrize("factor", [0.5, 1 + 1e-9])
def test_sums_that_give_the_right_fit_but_are_not_the_blocks_own_fail(device, factor):
    own = problem(LSM, "fp64", 30_001, steps=4)
    outputs = answers(device, own)
    assert worst_check(own, outputs).error_ratio < 1
    outputs["block_sums"] *= factor
    check = worst_check(own, outputs)
    assert ("error in the sums" in check.name, check.error_ratio > 1) == (True, True)


def test_a_wrong_fit_is_found_in_any_scenario_though_few_are_walked(device):
    own = problem(HESTON, "fp64", 2100, steps=6)
    outputs = answers(device, own)
    outputs["fits"][77, 3, 4] *= 1 + 1e-8
    check = worst_check(own, outputs)
    assert ("in scenario 77 on date 4" in check.name, check.error_ratio > 1) == (True, True)


@pytest.mark.parametrize(("scenario", "paths"), [(0, slice(512, 1024)), (0, slice(0, 1500)), (77, slice(None))])
def test_wrong_payoffs_in_some_blocks_or_in_one_scenario_are_found(device, scenario, paths):
    own = problem(HESTON, "fp64", 8000, steps=3)
    outputs = answers(device, own)
    outputs["payoff"][paths, scenario] *= 2
    found = own.benchmark.certify(own, {}, outputs, False, 1)
    assert (np.abs(found.expected["payoff"] - outputs["payoff"]) > found.tolerances["payoff"]).any()


def test_an_affordable_base_case_is_walked_whole(device, monkeypatch):
    monkeypatch.setattr(certificates, "_LONGEST_BASE_CASE_S", 60)
    own = problem(HESTON, "fp64", 8000, steps=3)
    found = own.benchmark.certify(own, {}, answers(device, own), False, 1)
    assert (found.tolerances["payoff"][:, 0].all(), found.share < 0.1) == (True, True)


@pytest.mark.parametrize("volatility", [0.2, 1e-4, 0])
def test_millions_of_paths_in_fp32_pass_and_a_fit_from_half_of_them_does_not(device, volatility):
    own = problem(LSM, "fp32", 4_000_000, steps=3, volatility=volatility)
    outputs = answers(device, own)
    fit, *others = own.benchmark.certify(own, {}, outputs, False, 1).checks
    assert (fit.error_ratio < 0.5, max(check.error_ratio for check in others) <= 1) == (True, True)
    if volatility == 0.2:
        outputs["fits"][1] = answers(device, replace(own, size=2_000_000))["fits"][1]
        misfit = own.benchmark.certify(own, {}, outputs, False, 1).checks[0]
        assert ("distance from least squares" in misfit.name, misfit.error_ratio > 1) == (True, True)


def test_in_fp32_a_path_that_ties_at_the_variances_switch_leaves_the_fits_checkable():
    """Its error bound once doubled at each step near the switch, and so excused any fit."""
    own = problem(HESTON, "fp32", 4096, steps=252, greeks="none")
    _, errors = heston_greeks._model(own, float(np.finfo(np.float32).eps), 0).simulate(slice(0, own.size))
    assert 1e-3 < errors[0].max() < 0.5
