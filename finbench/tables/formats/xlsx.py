"""An .xlsx workbook with one sheet."""

import contextlib
import datetime
import io
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.worksheet._writer import WorksheetWriter

from finbench.errors import InputError
from finbench.isolation.temporary import temporary_file
from finbench.tables.cells import Cells, Formatted, as_text, text_of
from finbench.tables.writer import Sink

_LONGEST_TEXT = 32_767
# A spreadsheet shows this many digits, so a longer id stays whole only as text.
_MOST_DIGITS = 15
_NOT_IN_XML = "\x00-\x08\x0b-\x1f\ufffe\uffff"
# Also an underscore that would be taken for the start of a code, even one that the next character's code would end.
_NEEDS_CODE = re.compile(f"[{_NOT_IN_XML}]|_(?=x[0-9A-Fa-f]{{4}}[_{_NOT_IN_XML}])")


def _values(cells: Cells) -> Sequence[Any]:
    """A time that Python can't hold, such as one in the year 10000, becomes text."""
    try:
        return list(cells.to_pylist() if isinstance(cells, pa.Array) else cells)
    except (OverflowError, ValueError):
        return list(as_text(cells).to_pylist())


class _XlsxSink:
    def __init__(self, file: BinaryIO, names: Sequence[str]) -> None:
        self._file = file
        self._workbook = openpyxl.Workbook(write_only=True)
        self._sheet = self._workbook.create_sheet("finbench")
        self._sheet.freeze_panes = "A2"
        for number, name in enumerate(names, 1):
            letter = openpyxl.utils.get_column_letter(number)
            self._sheet.column_dimensions[letter].width = min(max(len(name) + 2, 12), 40)
        # openpyxl would gather the rows in a named temporary file, which a killed process leaves behind.
        self._stack = contextlib.ExitStack()
        rows = self._sheet._writer = WorksheetWriter(self._sheet, str(self._stack.enter_context(temporary_file())))
        rows.cleanup = self._stack.close
        rows.write_top()
        self.write([[name] for name in names])

    def _typed(self, text: str, data_type: str) -> Any:
        """Left to itself, openpyxl takes =1+1 for a formula and cuts a number to 16 digits."""
        if len(text) > _LONGEST_TEXT:
            raise InputError(f"A cell has {len(text):,} characters, and an .xlsx holds {_LONGEST_TEXT:,}. Write .csv.")
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type = data_type
        if data_type == "s" and text.startswith(("=", "+", "-", "@")):
            # This keeps it text when the cell is edited.
            cell.quotePrefix = True
        return cell

    def _cell(self, value: Any) -> Any:
        if isinstance(value, Formatted):
            cell = self._cell(value.value)
            cell.number_format = value.number_format
            return cell
        if value is None or value == "":
            return None
        if isinstance(value, float | Decimal) and math.isfinite(value):
            return self._typed(str(value), "n")
        is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
        if (isinstance(value, int) and abs(value) < 10**_MOST_DIGITS) or (
            is_time and not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900
        ):
            return WriteOnlyCell(self._sheet, value)
        return self._typed(_NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text_of(value)), "s")

    def write(self, columns: Sequence[Cells]) -> None:
        for row in zip(*map(_values, columns), strict=True):
            self._sheet.append([self._cell(value) for value in row])

    def close(self) -> None:
        # An archive that fails to write tries again, noisily, when it is collected. In memory it can't fail.
        archive = io.BytesIO()
        with self._stack:
            self._workbook.save(archive)
        self._file.write(archive.getbuffer())


def open_sink(file: BinaryIO, suffix: str, names: Sequence[str]) -> Sink:
    return _XlsxSink(file, names)
