"""What earlier releases stored still works: their records, and a kernel file in each language."""

import dataclasses
import gzip
import json

import pytest

import finbench
from finbench.backends.source import text_hash
from finbench.records import suite
from finbench.records.comparison import compare
from finbench.records.info import as_json
from finbench.records.reading import read_record, read_records
from finbench.records.result import COLUMNS, assignments
from finbench.reporting.study import make_study
from finbench.reporting.summary_tables import tolerances_table
from made_up import as_schema_1, row, saved, with_info
from support import ROOT, TESTS, quick_build

STORED = [
    *(TESTS / "records/schema-1").glob("*.json"),
    *sorted((TESTS / "records/suite-2").glob("*.json.gz")),
    *sorted((TESTS / "released").rglob("*.json")),
    *sorted(suite.FOLDER.glob("*.json.gz")),
    *sorted((ROOT / "results/published").rglob("*.json.gz")),
]


@pytest.mark.slow
def test_a_saved_kernel_file_still_passes(text_device):
    file = TESTS / "released/kernels" / f"monte-carlo.{'cu' if text_device.backend == 'cuda' else 'cl'}"
    where = {"device": text_device.id, "build_options": quick_build(text_device)}
    (case,) = finbench.run("monte-carlo", kernel=file, size=1001, params={"steps": 40}, **where).cases
    assert (case.status, case.reason) == ("passed", None)


def leaves(value, place=()):
    """Every value in some JSON that isn't null or a container, by its place."""
    if not isinstance(value, dict | list):
        return {} if value is None else {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*place, key)).items()}


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_every_field_of_a_stored_record_is_loaded(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    stored, record = json.loads(data), read_record(path)
    # These variables aren't known to change the code or the device, so reading hides their values.
    variables = stored["machine_info"]["environment"]
    variables |= dict.fromkeys(variables.keys() & {"CUDA_HOME", "CUDA_VERSION", "OCL_ICD_VENDORS"}, "...")
    assert leaves(stored["machine_info"]).items() <= leaves(as_json(record.machine)).items()
    for entry, case in zip(stored["benchmarks"] + stored["untimed"], record.cases, strict=True):
        loaded = {name: getattr(case, name) for name in COLUMNS} | case.details
        if case.schema_version == 1:
            loaded["default_params"] = ";".join(assignments(case.info.default_params))
        else:
            loaded["params"] = case.settings
        assert leaves(entry["extra_info"]).items() <= leaves(loaded).items()
        assert list(case.samples_s) == entry["stats"]["data"]


def test_a_schema_1_record_names_its_kernel_file_only_in_its_command_and_hashes_none_that_did_not_compile():
    path = saved("old", row(status="error", fields={"kernel_source": "file"}))
    content = as_schema_1(path, "kernel_file", "kernel_hash")
    content["machine_info"] |= {"command": ["finbench", "run", "--kernel", "mine.cu"], "kernel_text": "broken"}
    path.write_text(json.dumps(content))
    (case,) = read_record(path).cases
    assert (case.info.kernel_file, case.kernel_hash) == ("mine.cu", text_hash("broken"))


def test_a_released_record_has_its_estimates_and_its_own_tolerances():
    (record,) = read_records([str(TESTS / "released/records")])
    paths = next(case for case in record.cases if case.benchmark == "monte-carlo")
    assert paths.estimates == {"price": {"value": paths.estimate, "standard_error": paths.standard_error}}
    assert "estimates" not in record.path.read_text(encoding="utf-8")
    # The record states no tolerance, so a report's methods would otherwise lack it, or give today's.
    assert ("monte-carlo", "fp32", "about 1e-05 × (scale + payoff) on each path") in tolerances_table(
        make_study([record])
    ).rows


def test_a_parameter_that_a_later_release_adds_matches_at_its_default():
    def later(value):
        case = with_info(old, default_params={"dataset": "market", "final": "compound"})
        return dataclasses.replace(case, settings={"dataset": "market", "final": value})

    old = row()
    comparison = compare([old], [later("compound"), later("simple")], 0.05)
    assert ([pair.verdict for pair in comparison.pairs], len(comparison.only_new)) == (["same"], 1)
    saved("results", old, later("compound"))
    assert [len(point.rows) for point in make_study(read_records(["results"])).points] == [2]
