import csv
import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from finbench.tables.cells import Formatted
from finbench.tables.writer import table_writer

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1"]
TEXTS = ["007", "-0.005", "-0,5%", "-", 'a "b", c', "two\nlines", "é\x01", "#N/A", "1e5"]


def written(name, columns):
    with table_writer(Path(name), Path(name).suffix, list(columns)) as sink:
        sink.write(list(columns.values()))
    return Path(name)


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_in_text_files_only_formulas_change(name, delimiter):
    cells = FORMULAS + TEXTS
    path = written(name, {"=name": pa.array(cells), "n": pa.array([-0.1 - 0.2] * len(cells))})
    with path.open(encoding="utf-8", newline="") as file:
        texts, numbers = zip(*csv.reader(file, delimiter=delimiter), strict=True)
    assert list(texts) == ["'=name", *(f"'{cell}" for cell in FORMULAS), *TEXTS]
    assert set(numbers[1:]) == {"-0.30000000000000004"}


def test_in_a_workbook_text_is_text_and_numbers_keep_every_digit():
    openpyxl = pytest.importorskip("openpyxl")
    others = [0.1 + 0.2, 2**60, Formatted(17, "00000"), datetime.date(2025, 4, 3)]
    _, *cells = openpyxl.load_workbook(written("out.xlsx", {"=name": FORMULAS + TEXTS + others})).active["A"]
    *texts, number, long_id, padded, date = cells
    assert [cell.value for cell in texts] == [cell.replace("\x01", "_x0001_") for cell in FORMULAS + TEXTS]
    assert {cell.data_type for cell in texts} == {"s"}
    assert (number.value, long_id.value, padded.value, padded.number_format) == (0.1 + 0.2, str(2**60), 17, "00000")
    assert date.value == datetime.datetime(2025, 4, 3)


def test_parquet_gets_one_type_for_each_of_a_spreadsheets_columns():
    columns = {"id": [Formatted(17, "00000"), "x"], "n": [1, 2.5], "day": [datetime.datetime(2025, 4, 3), None]}
    assert parquet.read_table(written("out.parquet", columns)).to_pydict() == {
        "id": ["00017", "x"],
        "n": [1, 2.5],
        "day": [datetime.date(2025, 4, 3), None],
    }
