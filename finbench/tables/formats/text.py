"""CSV and TSV, in UTF-8, with quotes only where they are needed."""

import csv
from collections.abc import Sequence
from types import SimpleNamespace
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from finbench.tables.cells import Cells, as_text, bytes_of
from finbench.tables.writer import Sink

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# A signed number, or a lone dash, can't run.
_HARMLESS = r"^ *[+-][\d.,' ]*([eE][+-]?\d+)? *%? *$"


def _escape_formulas(cells: Cells) -> Cells:
    text = as_text(cells)
    data = bytes_of(text)
    if any(letter in data for letter in b"=+-@\t\r") and (risky := pc.match_substring_regex(text, _FORMULA)).true_count:
        # A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
        suspects = text.filter(risky)
        escaped = pc.binary_join_element_wise("'", suspects, "")
        text = pc.replace_with_mask(
            text, risky, pc.if_else(pc.match_substring_regex(suspects, _HARMLESS), suspects, escaped)
        )
    return text


class _TextSink:
    def __init__(self, file: BinaryIO, delimiter: str) -> None:
        self._file = file
        self._delimiter = delimiter

    def write(self, columns: Sequence[Cells]) -> None:
        table = pa.table(list(map(_escape_formulas, columns)), [""] * len(columns))
        options = arrow_csv.WriteOptions(include_header=False, delimiter=self._delimiter, quoting_style="none")
        try:
            arrow_csv.write_csv(table, written := pa.BufferOutputStream(), options)
            self._file.write(written.getvalue())
        except pa.ArrowInvalid:
            # A cell needs quotes. Arrow would put them round every cell, numbers too, and Python only round those.
            lines: list[str] = []
            rows = zip(*(cells.to_pylist() for cells in table.columns), strict=True)
            csv.writer(SimpleNamespace(write=lines.append), delimiter=self._delimiter).writerows(rows)
            self._file.write("".join(line.removesuffix("\r\n") + "\n" for line in lines).encode())

    def close(self) -> None:
        """Every row is already written."""


def open_sink(file: BinaryIO, suffix: str, names: Sequence[str]) -> Sink:
    sink = _TextSink(file, "\t" if suffix == ".tsv" else ",")
    sink.write([pa.array([name]) for name in names])
    return sink
