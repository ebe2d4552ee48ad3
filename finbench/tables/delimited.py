"""Reading CSV and TSV. Arrow parses a block of plain lines; Python's parser takes any other, and counts its lines."""

import contextlib
import csv
import dataclasses
import functools
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from finbench.errors import InputError
from finbench.tables.cells import bytes_of
from finbench.tables.sheet import (
    BATCH_CELLS,
    HEADER_ROWS,
    HeaderScore,
    NumberedRow,
    RowBatch,
    Sheet,
    batch_of,
    best_header,
)
from finbench.tables.text_file import LONGEST_LINE_BYTES, TextFile, check_line_lengths

_BLOCK_CHARACTERS = 8 * 2**20
_DELIMITERS = ",;\t|"


def _head(lines: Iterable[str], delimiter: str) -> Iterator[NumberedRow]:
    """The row that starts on each line, and the line that it ends on. A title's stray quote then hides nothing."""
    lines = list(itertools.islice(lines, HEADER_ROWS))
    for number, line in enumerate(lines):
        with contextlib.suppress(csv.Error):
            reader = csv.reader(lines[number:], delimiter=delimiter, strict=line.count('"') % 2 == 1)
            row = next(reader)
            yield number + reader.line_num, row


def _parse_with_arrow(block: str, delimiter: str, width: int, lines_before: int) -> tuple[RowBatch, int] | None:
    """The block's rows and its number of lines, if each line is one whole row."""
    names = [str(column) for column in range(width)]
    # Arrow would drop the quotes from `"Big" Corp` without a word.
    text_after_quotes = f'(^|[{delimiter}\r\n])"([^"{delimiter}]|"")*"[^"{delimiter}\r\n]'
    if '"' in block and pc.match_substring_regex(pa.scalar(block), text_after_quotes).as_py():
        return None
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=4 * LONGEST_LINE_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values='"' in block),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if '"' in block and any(b"\n" in data or b"\r" in data for data in map(bytes_of, columns)):
        return None
    blank = np.ones(len(table), bool)
    for column in columns:
        if blank.any():
            blank &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
    kept = [column.filter(~blank) for column in columns] if blank.any() else columns
    return RowBatch(kept, lines_before + 1 + np.flatnonzero(~blank)), len(table)


def _parse_with_python(
    path: Path, block: str, rest: Iterable[str], delimiter: str, width: int, lines_before: int
) -> tuple[RowBatch, int]:
    """The block's rows, of any length, and the lines read. A quoted cell that it leaves open goes on into `rest`."""
    lines = list(io.StringIO(block, newline=""))
    reader = csv.reader(itertools.chain(lines, rest), delimiter=delimiter, strict=True)

    def rows() -> Iterator[NumberedRow]:
        while reader.line_num < len(lines):
            line = lines_before + reader.line_num + 1
            try:
                row = next(reader)
                swallowed = (part for cell in row for part in cell.splitlines()[1:])
                if line < lines_before + reader.line_num and any(p.count(delimiter) == width - 1 for p in swallowed):
                    raise csv.Error("it takes in whole rows")
                yield line, row
            except csv.Error as error:
                raise InputError(
                    f"{path}, line {line}: a quote opens a cell and doesn't close at its end ({error}). "
                    'Inside a quoted cell, a quote is written twice: "".'
                ) from error

    batch = batch_of(rows(), width, "")
    columns = [pa.array(cells, pa.string()) for cells in batch.columns]
    return dataclasses.replace(batch, columns=columns), reader.line_num


def _next_block(file: io.TextIOWrapper, width: int) -> str:
    """About a batch of whole lines. A short line is padded to a full row, so lines are limited as characters are."""
    pieces, characters, lines = [], 0, 0
    while characters < _BLOCK_CHARACTERS and lines * width < BATCH_CELLS:
        if not (piece := file.read(min(BATCH_CELLS // width + 1, _BLOCK_CHARACTERS)) + file.readline()):
            break
        pieces.append(piece)
        characters, lines = characters + len(piece), lines + (piece.count("\n") or piece.count("\r"))
    return "".join(pieces)


def _batches(text: TextFile, delimiter: str, width: int, line: int) -> Iterator[RowBatch]:
    with text.opened() as file:
        for _ in range(line):
            file.readline()
        while block := _next_block(file, width):
            parsed = _parse_with_arrow(block, delimiter, width, line)
            batch, lines = parsed or _parse_with_python(text.path, block, file, delimiter, width, line)
            line += lines
            yield batch


def open_delimited(path: Path, score: HeaderScore, stated_encoding: str | None) -> Sheet:
    """The delimiter is the one that shows the best header."""
    check_line_lengths(path)
    text = TextFile(path, stated_encoding) if stated_encoding else TextFile.detect(path)
    with text.opened() as file:
        head = list(itertools.islice(file, HEADER_ROWS))
    if any("\0" in line for line in head[:1]):
        raise InputError(f"{path} isn't a table. finbench reads CSV, TSV, .xlsx and Parquet.")
    headers = {delimiter: best_header(_head(head, delimiter), score) for delimiter in _DELIMITERS}
    delimiter = max(headers, key=lambda each: (headers[each][0], len(headers[each][2])))
    _, line, names = headers[delimiter]
    may_be_garbled = text.passes_through and text.encoding == "cp1252" and not "".join(names).isascii()
    return Sheet(
        str(path),
        names,
        functools.partial(_batches, text, delimiter, len(names), line),
        "line {}".format,
        notes=["Its header is read as Windows-1252. If that is wrong, give --encoding."] if may_be_garbled else [],
        uses_points=delimiter == ",",
        text_file=text,
    )
