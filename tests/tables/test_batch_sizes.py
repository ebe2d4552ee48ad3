"""A small file may stand for a huge table, so each batch is bounded in bytes."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import finbench
from books_read import read, refusal
from finbench.tables import delimited, parquet_file, sheet
from finbench.tables.writer import table_writer
from saved_forms import workbook

OPTION = {"type": "call", "spot": 100.0, "strike": 90.0, "expiry": 0.5, "rate": 0.05, "volatility": 0.2}
LIMIT, ROWS, NOTE = 2**16, 600, "long " * 2000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in (sheet, parquet_file):
        monkeypatch.setattr(module, "BATCH_BYTES", LIMIT)
    monkeypatch.setattr(parquet_file, "_CAUTIOUS_ROWS", 4)
    monkeypatch.setattr(delimited, "BATCH_CELLS", 4000)


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ({"note": [""] * 300 + [NOTE] * 300}, {}),
        ({"note": pa.array([NOTE, None] * 300, pa.large_string())}, {"use_dictionary": False, "compression": "zstd"}),
        ({"note": [NOTE] * ROWS}, {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}),
        ({"note": pa.array([NOTE.encode()] * ROWS, pa.binary())}, {}),
        ({"notes": [[NOTE]] * ROWS}, {}),
        ({"curve": [[0.0] * 1000] * ROWS}, {}),
        ({f"x{n}": [0.0] * ROWS for n in range(500)}, {}),
    ],
    ids=["late notes", "plain notes", "delta notes", "bytes", "nested notes", "lists", "wide"],
)
def test_parquet_is_read_in_bounded_batches_and_whole(extra, options):
    table = pa.table({name: [value] * ROWS for name, value in OPTION.items()} | extra)
    parquet.write_table(table, "book.parquet", **options)
    batches = list(read(Path("book.parquet"), value={"dividend": 0}).sheet.batches())
    assert max(sum(cells.nbytes for cells in batch.columns) for batch in batches) < 1.3 * LIMIT
    assert pa.Table.from_batches(pa.record_batch(b.columns, table.column_names) for b in batches) == parquet.read_table(
        "book.parquet"
    )
    assert [line for batch in batches for line in batch.lines] == list(range(1, ROWS + 1))


def test_a_workbooks_shared_text_is_cut_into_batches_whose_types_agree():
    rows = [[*OPTION.values(), NOTE, late] for late in [None] * 30 + [1] * 30 + [2.5]]
    batches = list(read(workbook([[*OPTION, "note", "late"], *rows])).sheet.batches())
    assert max(map(len, batches)) * len(NOTE) < 1.3 * LIMIT
    with table_writer(Path("out.parquet"), ".parquet", [*OPTION, "note", "late"]) as sink:
        for batch in batches:
            sink.write(batch.columns)
    assert parquet.read_table("out.parquet")["late"].to_pylist() == [row[-1] for row in rows]


def test_short_lines_under_a_wide_header_count_as_full_ones():
    line = ",".join(map(str, OPTION.values())) + "\n"
    content = ",".join([*OPTION, *(f"x{n}" for n in range(194))]) + "\n" + line * ROWS
    batches = list(read(content, value={"dividend": 0}).sheet.batches())
    assert max(map(len, batches)) <= 2 * 4000 / 200
    assert len(finbench.price("black-scholes", "book.csv", dividend=0, backend="numpy")["price"]) == ROWS


def test_a_message_shows_only_a_few_of_a_rows_cells_or_of_the_headers():
    line = ",".join(map(str, OPTION.values()))
    assert len(refusal(f"{','.join(OPTION)}\n{line}\n{line}\n{line}{f',{NOTE[:99]}' * 5000}\n")) < 500
    assert len(read(f"{','.join(OPTION)}{',x' * 5000}\n{line}\n").notes[0]) < 500
