"""What the last release stored still works. tests/released holds kernel files that it printed."""

import dataclasses
import json
from pathlib import Path

import pytest

import finbench
from finbench.records.comparison import compare
from finbench.records.reading import read_records
from finbench.reporting.study import make_study
from made_up import row, saved
from support import TESTS, quick_build


@pytest.mark.slow
@pytest.mark.parametrize("name", ["black-scholes", "monte-carlo", "binomial"])
def test_a_saved_kernel_file_still_passes(text_device, name):
    file = TESTS / "released/kernels" / f"{name}.{'cu' if text_device.backend == 'cuda' else 'cl'}"
    params = {} if name == "black-scholes" else {"steps": 40}
    where = {"device": text_device.id, "build_options": quick_build(text_device)}
    (case,) = finbench.run(name, kernel=file, size=1001, params=params, **where).cases
    assert (case.status, case.reason) == ("passed", None)


def test_a_released_record_has_its_estimates_and_its_own_tolerances():
    (record,) = read_records([str(TESTS / "released/records")])
    paths = next(case for case in record.cases if case.benchmark == "monte-carlo")
    assert paths.estimates == {"price": {"value": paths.estimate, "standard_error": paths.standard_error}}
    assert "(scale + payoff)" in paths.details["tolerance"]


def test_a_parameter_that_a_later_release_adds_matches_at_its_default():
    def later(value):
        details = {**old.details, "default_params": "dataset=market;final=compound"}
        return dataclasses.replace(old, params=f"dataset=market;final={value}", details=details)

    old = row()
    comparison = compare([old], [later("compound"), later("simple")], 0.05)
    assert ([pair.verdict for pair in comparison.pairs], len(comparison.only_new)) == (["same"], 1)
    saved("results", old, later("compound"))
    assert [len(point.rows) for point in make_study(read_records(["results"])).points] == [2]
    assert json.loads(next(Path("results").glob("*.json")).read_text())["machine_info"]["schema_version"] == 1
