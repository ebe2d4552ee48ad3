"""A text file's characters."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from finbench.errors import InputError

LONGEST_LINE_BYTES = 2**20
_SAMPLE_BYTES = 2**16
_WIDE, _NARROW = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"], ["utf_8", "cp1252"]
# Nearly any bytes are valid Windows-1252, so they must also read like words. This is charset-normalizer's own limit.
_MOST_CHAOS = 0.2


def check_line_lengths(path: Path) -> None:
    """No line inside a block can pass the limit, so only those that span blocks are measured."""
    line_bytes = 0
    with path.open("rb") as file:
        while block := file.read(LONGEST_LINE_BYTES):
            first = min((at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0), default=len(block))
            if line_bytes + first > LONGEST_LINE_BYTES:
                raise InputError(f"{path} has a line of over {LONGEST_LINE_BYTES // 2**20} MiB, which is the limit.")
            last = max(block.rfind(b"\n"), block.rfind(b"\r"))
            line_bytes = len(block) - last - 1 + (line_bytes if last < 0 else 0)


def _is_wide(data: bytes) -> bool:
    """In these encodings each digit and separator has a zero byte."""
    return 8 * data.count(0) > len(data)


def sample_of(path: Path) -> bytes:
    """The first text that isn't plain ASCII. A whole file may not fit in memory, and its numbers say nothing."""
    with path.open("rb") as file:
        while block := file.read(_SAMPLE_BYTES):
            if _is_wide(block):
                return block
            if not block.isascii():
                lines = (block + file.read(LONGEST_LINE_BYTES + 1)).splitlines(keepends=True)
                return b"".join(line for line in lines[: -1 if file.read(1) else None] if not line.isascii())
    return b""


def _refusal(path: Path, encoding: str, others: str = "") -> InputError:
    where = ""
    with contextlib.suppress(UnicodeError), path.open(encoding=encoding, errors="replace") as file:
        where = next(
            (f", at line {n}: {line.strip()[:60]!r}" for n, line in enumerate(file, 1) if "\ufffd" in line), ""
        )
    return InputError(
        f"{path} isn't text in {encoding.upper().replace('_', '-')}{where}.{others} Save it as CSV in UTF-8, or name "
        "its encoding, as in --encoding cp1251, or encoding='cp1251' in Python."
    )


def _is_mostly_utf_8(sample: bytes) -> bool:
    """Windows-1252 would garble all of such a file, for the sake of a stray byte."""
    others = re.sub(r"[\x00-\x7f]+", "", sample.decode(errors="replace"))
    return 2 * others.count("\ufffd") <= len(others)


def encoding_of(path: Path, sample: bytes) -> str:
    """Valid Unicode wins, however odd its text. By likelihood alone, `€90` in UTF-8 would be taken for Windows-1252."""
    readings = from_bytes(sample, cp_isolation=_WIDE if _is_wide(sample) else _NARROW, threshold=math.inf)
    found = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if found is None or (found.encoding == "cp1252" and (found.chaos > _MOST_CHAOS or _is_mostly_utf_8(sample))):
        raise _refusal(path, "utf_8", " It doesn't look like UTF-16 or Windows-1252 either.")
    return found.encoding


@contextlib.contextmanager
def opened(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """After any byte-order mark."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE_BYTES))
    try:
        with path.open(encoding=encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError as error:
        raise _refusal(path, encoding) from error
