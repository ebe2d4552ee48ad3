"""Reading Parquet. A small file can stand for a huge table, so batches are bounded by what they unpack to."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from finbench.tables.sheet import BATCH_BYTES, BATCH_ROWS, RowBatch, Sheet, cut_by_bytes, reporting_read_errors

# For text whose size shows only once it is unpacked: that inside lists, or stored as its difference from the last.
_CAUTIOUS_ROWS = 256
_LEAST_VALUE_BYTES = 8


def _plan(file: Any) -> tuple[int, list[str]]:
    """The rows to read at a time, and the columns of text that can be read with each distinct value held once."""
    rows, flat, metadata = BATCH_ROWS, set(file.schema_arrow.names), file.metadata
    compact, unknown = set[str](), set[str]()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size_bytes = 1
        for chunk, leaf in ((group.column(n), file.schema.column(n)) for n in range(group.num_columns)):
            size_bytes += max(chunk.total_uncompressed_size, chunk.num_values * max(leaf.length, _LEAST_VALUE_BYTES))
            if chunk.physical_type == "BYTE_ARRAY":
                is_known = leaf.path in flat and not any("DELTA" in encoding for encoding in chunk.encodings)
                (compact if is_known else unknown).add(leaf.path)
        rows = min(rows, BATCH_BYTES * group.num_rows // size_bytes + 1) if group.num_rows else rows
    return min(rows, _CAUTIOUS_ROWS) if unknown else rows, sorted(compact - unknown)


def _text_bytes(batch: Any) -> Any:
    """Each row's bytes of text, once its dictionaries are unpacked."""
    sizes = np.zeros(len(batch), np.int64)
    for cells in batch.columns:
        if pa.types.is_dictionary(cells.type) and not pa.types.is_primitive(cells.type.value_type):
            sizes += pc.binary_length(cells.dictionary).take(cells.indices).fill_null(0).to_numpy()
    return sizes


def _unpacked(cells: Any, stored: Any) -> Any:
    """The cells in their stored type. String views become strings, since Arrow can't filter views."""
    wanted = pa.string() if stored == pa.string_view() else stored
    if pa.types.is_dictionary(cells.type) and not pa.types.is_dictionary(wanted):
        cells = cells.dictionary_decode()
    return cells if cells.type == wanted else cells.cast(wanted)


def _batches(path: Path) -> Iterator[RowBatch]:
    start = 1
    with reporting_read_errors(path), path.open("rb") as source:
        file = parquet.ParquetFile(source)
        (rows, compact), schema = _plan(file), file.schema_arrow
        file = parquet.ParquetFile(source, read_dictionary=compact, pre_buffer=False, buffer_size=2**16)
        for whole in file.iter_batches(rows):
            for batch in (whole[part] for part in cut_by_bytes(_text_bytes(whole))):
                kept = np.logical_or.reduce([cells.is_valid().to_numpy(False) for cells in batch.columns])
                columns = list(map(_unpacked, batch.columns, schema.types))
                yield RowBatch(
                    columns if kept.all() else [c.filter(kept) for c in columns], start + np.flatnonzero(kept)
                )
                start += len(batch)


def open_parquet(path: Path) -> Sheet:
    with path.open("rb") as file:
        return Sheet(str(path), parquet.read_schema(file).names, lambda: _batches(path), "row {}".format)
