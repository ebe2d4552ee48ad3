"""Reading .xlsx. Parsing one is slow and its size is limited, so it is read once and kept in memory."""

import contextlib
import datetime
import functools
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from finbench.errors import InputError, describe
from finbench.names import choose
from finbench.tables.cells import ColumnSlice, Formatted
from finbench.tables.sheet import HeaderScore, NumberedRow, RowBatch, Sheet, batch_of, best_header, cut_by_bytes

MOST_UNPACKED_BYTES = 256 * 2**20
MOST_ROWS = 2**20
# Empty cells take no room in the file, and do in memory.
_MOST_CELLS = 20_000_000


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """Shared strings as they are stored. openpyxl's own method deletes every `x005F_`, which loses text."""
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            with self.archive.open(part.PartName[1:]) as file:
                for _, node in iterparse(file):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


@functools.lru_cache(1024)
def _decoded(text: str) -> str:
    """A workbook may hold any UTF-16 unit as a code: `_x000D_` is a carriage return, and `_x005F_` an underscore."""
    return str(unescape(text)).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _decoded(cell.value) if "_x" in cell.value else cell.value
    if cell.value is None or cell.number_format == "General":
        return cell.value
    return Formatted(cell.value, cell.number_format)


def _rows(worksheet: Any) -> Iterator[NumberedRow]:
    # Some programs state a wrong size, and openpyxl would stop there.
    worksheet.reset_dimensions()
    cells = 0
    for line, row in enumerate(worksheet.iter_rows(), 1):
        cells += len(row)
        if line > MOST_ROWS or cells > _MOST_CELLS:
            raise InputError(f"Sheet {worksheet.title!r} spans over {MOST_ROWS:,} rows or {_MOST_CELLS:,} cells.")
        values = [_value(cell) for cell in row]
        while values and values[-1] is None:
            values.pop()
        yield line, values


def _batches(whole: RowBatch) -> Iterator[RowBatch]:
    """A text that many cells share is held once here, but in full for each when it is parsed or written."""
    sizes = np.full(len(whole), 8 * len(whole.columns))
    for cells in whole.columns:
        sizes += np.array([len(cell) if isinstance(cell, str) else 0 for cell in cells], np.int64)
    for rows in cut_by_bytes(sizes):
        yield RowBatch([ColumnSlice(cells, rows) for cells in whole.columns], whole.lines[rows])


def _read(path: Path, workbook: Any, score: HeaderScore, name: str | None) -> Sheet:
    titles = [worksheet.title for worksheet in workbook.worksheets]
    if name is not None:
        titles = [name if name in titles else choose(name, titles, "sheet")]
    headers = {title: best_header(_rows(workbook[title]), score) for title in titles}
    title, *rivals = (each for each in titles if headers[each][0] == max(header[0] for header in headers.values()))
    points, line, names = headers[title]
    if rivals and points:
        raise InputError(
            f"{path} has several sheets with these columns: {', '.join(map(repr, [title, *rivals]))}. "
            "Pick one with --sheet NAME."
        )
    rows = list(itertools.islice(_rows(workbook[title]), line, None))
    # Cells can't shift in a spreadsheet, so those beside the table are columns with no name.
    width = max([len(names), *(len(row) for _, row in rows)])
    if width * len(rows) > _MOST_CELLS:
        raise InputError(f"Sheet {title!r} spans over {_MOST_CELLS:,} cells. Delete those far from the table.")
    batch = batch_of(rows, width, None)
    return Sheet(
        f"{path}, sheet {title!r}" if workbook.worksheets[1:] else str(path),
        [*names, *[""] * (width - len(names))],
        functools.partial(_batches, batch),
        "row {}".format,
        uses_points=False,
        epoch=(workbook.epoch - datetime.datetime(1970, 1, 1)).days,
    )


def open_workbook(path: Path, score: HeaderScore, name: str | None) -> Sheet:
    """The named sheet, or the one with the best header. A formula gives the value that was saved with it."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # They are about styles and extensions, which aren't read.
            warnings.simplefilter("ignore")
            # zipfile never unpacks more than a member's stated size.
            if (size := sum(member.file_size for member in zipfile.ZipFile(file).infolist())) > MOST_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 2**20:,.0f} MiB, and the limit is {MOST_UNPACKED_BYTES // 2**20} MiB. "
                    "Save it as CSV, which has no limit."
                )
            reader = _Reader(file, read_only=True, data_only=True)
            reader.read()
            with contextlib.closing(reader.wb) as workbook:
                return _read(path, workbook, score, name)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or is an archive but no .xlsx workbook ({describe(error)}).") from error
