import dataclasses
import gzip
import json
import math
import shutil
from pathlib import Path

import pytest

import finbench
from finbench.errors import InputError
from finbench.records.csv_file import HEADER, csv_row
from finbench.records.reading import read_records
from finbench.records.result import COLUMNS
from made_up import row, saved, with_info
from support import TESTS, rows_of

(SCHEMA_1,) = (TESTS / "records/schema-1").glob("*.json")


def test_a_schema_1_record_opens_whole():
    (record,) = read_records([SCHEMA_1])
    ours = rows_of(HEADER + "".join(map(csv_row, record.cases)))
    theirs = rows_of(SCHEMA_1.with_suffix(".csv").read_text(encoding="utf-8"))
    assert len(theirs) > 1
    assert [{name: got[name] for name in want} for got, want in zip(ours, theirs, strict=True)] == theirs
    assert all(len(case.samples_s) == case.samples for case in record.cases)
    assert record.machine.devices[0]["name"] == "NVIDIA H100 80GB HBM3"


def test_what_is_saved_reads_back_the_same_and_a_copy_counts_once():
    cases = (row(), row(status="failed"))
    path = saved("runs", *cases)
    shutil.copy(path, "runs/copy.json")
    (record,) = read_records(["runs", str(path), str(path.with_suffix(".csv"))])
    assert [csv_row(case) for case in record.cases] == [csv_row(case) for case in cases]
    assert [dataclasses.replace(case, host=None) for case in record.cases] == list(cases)


def test_infinity_and_nan_read_back_as_numbers_and_the_same_words_in_text_stay_text():
    check = {"name": "nan", "value": math.nan, "expected": -math.inf, "tolerance": math.inf}
    fields = {"error_ratio": math.inf, "settings": {"tolerance": "inf"}}
    case = with_info(row(status="failed", label="nan", fields=fields), estimate_checks={"made": [check]})
    path = saved("runs", case)
    (stored,) = json.loads(path.read_text(), parse_constant=pytest.fail)["untimed"]
    assert list(stored["extra_info"]["estimate_checks"]["made"][0].values()) == ["nan", "nan", "-inf", "inf"]
    (read,) = read_records([path])[0].cases
    assert (read.label, read.params, read.error_ratio) == ("nan", "tolerance=inf", math.inf)
    assert repr(read.info.estimate_checks) == repr(case.info.estimate_checks)


def test_details_are_the_jsons_own_fields_as_plain_values():
    case = with_info(row(), estimates={"price": {"value": 2.0}}, end_to_end_samples_s=[0.1, 0.2])
    stored = json.loads(saved("runs", case).read_text())["benchmarks"][0]["extra_info"]
    assert case.details == {name: value for name, value in stored.items() if name not in COLUMNS and value is not None}
    assert (case.params, stored["params"]) == ("dataset=market", {"dataset": "market"})
    assert (case.estimates, stored["audit"]) == ({"price": {"value": 2.0, "standard_error": None}}, None)


def changed(**fields):
    content = json.loads(SCHEMA_1.read_text())
    content["benchmarks"][0]["extra_info"] |= fields
    return json.dumps(content)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCHEMA_1.read_text()[:2000], "cut short"),
        ("", "cut short"),
        ("[" * 200_000, "cut short"),
        ("[1]", "isn't a finbench record"),
        ('{"machine_info": {}, "benchmarks": [{"extra_info": {}}]}', "none of its benchmarks"),
        ('{"machine_info": {"cut_short": true}, "benchmarks": []}', "cut short before the first case"),
        ('{"machine_info": {}, "benchmarks": [3]}', "damaged"),
        (changed(schema_version=3, size={}), "has schema_version 3, and this finbench reads up to 2. Update it"),
        ('{"machine_info": {"schema_version": 3, "cpu": []}, "benchmarks": {}}', "has schema_version 3"),
        (changed(schema_version=0), "schema_version is 0"),
        (changed(schema_version=2), "params is 'dataset=.*Expected `object`"),
        (changed(size=None), "size is missing"),
        (changed(size="1000"), "size is '1000'"),
        (changed(size="big"), "size is 'big'"),
        (changed(kernel_median_s=0), "kernel_median_s is 0"),
        (changed(status="great"), "status is"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_record_is_named(text, message):
    Path("bad.json").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        read_records(["bad.json"])


def test_a_gzipped_record_is_read_by_its_name_and_in_a_folder():
    path = saved("runs", row(), row(status="failed"))
    (plain,) = read_records([path])
    Path("runs/packed.json.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    assert [read_records([name])[0].cases for name in ("runs", "runs/packed.json.gz")] == [plain.cases] * 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-500], lambda data: data[:5], lambda data: data[:40] + bytes(99) + data[139:], gzip.decompress],
    ids=["cut short", "no header", "overwritten", "unpacked"],
)
def test_a_damaged_gzip_file_is_named_and_never_skipped(damage):
    saved("runs", row())
    Path("runs/bad.json.gz").write_bytes(damage(gzip.compress(SCHEMA_1.read_bytes())))
    with pytest.raises(InputError, match=r"bad\.json\.gz isn't a whole gzip file"):
        read_records(["runs"])


def test_the_limit_on_a_records_size_holds_once_it_is_unpacked(monkeypatch):
    monkeypatch.setattr("finbench.records.reading.MOST_BYTES", 2**20)
    Path("vast.json.gz").write_bytes(gzip.compress(b" " * 2**21 + SCHEMA_1.read_bytes()))
    with pytest.raises(InputError, match="over the limit"):
        read_records(["vast.json.gz"])


STRAYS = {
    "._a.json.gz": b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \xff",
    "events.json.gz": gzip.compress(b'{"traceEvents": []}'),
    "._a.json": b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \xff",
    "scores.json": b'[{"suite": 2, "device_name": "GPU", "finbench_version": "0.2.0"}]',
    "comparison.json": b'{"exit_code": 0, "cases": []}',
    "being-written.json": b"",
    "others.json": b'{"machine_info": {"node": 1}, "benchmarks": [{"extra_info": {}}]}',
}


@pytest.mark.parametrize("name", STRAYS)
def test_other_json_in_a_folder_is_skipped_with_a_note(name):
    path, notes = saved("runs", row()), []
    Path("runs", name).write_bytes(STRAYS[name])
    assert [record.path for record in read_records(["runs"], notes.append)] == [path]
    assert notes == [f"Skipped JSON that isn't a finbench record: {name}."]
    assert finbench.compare("runs", path).warnings == tuple(notes)
    path.unlink()
    with pytest.raises(InputError, match=r"holds no \.json record\. Skipped"):
        read_records(["runs"])


@pytest.mark.parametrize(("name", "length"), [("renamed.json", 2000), (SCHEMA_1.name, 0)])
def test_a_damaged_record_in_a_folder_is_not_skipped(name, length):
    saved("runs", row())
    Path("runs", name).write_text(SCHEMA_1.read_text()[:length])
    with pytest.raises(InputError, match=f"{name} isn't whole JSON"):
        read_records(["runs"])


@pytest.mark.parametrize(("name", "message"), [("none.json", "No such file"), (".", "no .json"), ("a.csv", "is a CSV")])
def test_what_is_not_there_is_named(name, message):
    with pytest.raises(InputError, match=message):
        read_records([name])
