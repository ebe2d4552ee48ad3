"""CSV and TSV, in UTF-8, with quotes only where they are needed."""

from collections.abc import Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from finbench.tables.cells import Cells, as_text, bytes_of
from finbench.tables.writer import Sink

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# A signed number, or a lone dash, can't run.
_HARMLESS = r"^ *[+-][\d.,' ]*([eE][+-]?\d+)? *%? *$"


def _fields(cells: Cells, delimiter: str) -> Cells:
    text = as_text(cells)
    data = bytes_of(text)
    if any(letter in data for letter in b"=+-@\t\r") and (risky := pc.match_substring_regex(text, _FORMULA)).true_count:
        # A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
        suspects = text.filter(risky)
        guarded = pc.binary_join_element_wise("'", suspects, "")
        text = pc.replace_with_mask(
            text, risky, pc.if_else(pc.match_substring_regex(suspects, _HARMLESS), suspects, guarded)
        )
    if any(letter in data for letter in f'{delimiter}"\n\r'.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, f'[{delimiter}"\n\r]'), quoted, text)
    return text


class _TextSink:
    def __init__(self, file: BinaryIO, delimiter: str) -> None:
        self._file = file
        self._delimiter = delimiter

    def write(self, columns: Sequence[Cells]) -> None:
        *fields, last = (_fields(cells, self._delimiter) for cells in columns)
        ended = pc.binary_join_element_wise(last, "\n", "")
        self._file.write(bytes_of(pc.binary_join_element_wise(*fields, ended, self._delimiter)))

    def close(self) -> None:
        """Every row is already written."""


def open_sink(file: BinaryIO, suffix: str, names: Sequence[str]) -> Sink:
    sink = _TextSink(file, "\t" if suffix == ".tsv" else ",")
    sink.write([pa.array([name]) for name in names])
    return sink
