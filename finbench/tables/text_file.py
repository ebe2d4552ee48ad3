"""A text file's characters. Bytes that may be in any legacy encoding pass through, to be written back as they were."""

import codecs
import contextlib
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from finbench.errors import InputError

LONGEST_LINE_BYTES = 2**20
_DETECTED_BYTES = 2**22
# Nothing can tell other legacy encodings from Windows-1252 by a few names, so they are all read as that.
_NARROW = ("ascii", "utf-8", "cp1252")
_ENCODINGS = (*_NARROW, "utf-8-sig", *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")))
# A byte that its encoding lacks is held as a private-use character, since Arrow refuses Python's lone surrogates.
_HELD_BYTES, _HELD_BYTE = 0x10FE00, re.compile("([\U0010fe80-\U0010feff])")


def _hold_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(_HELD_BYTES + error.object[error.start]), error.start + 1


codecs.register_error("finbench.hold", _hold_byte)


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


class TextFile(NamedTuple):
    path: Path
    encoding: str
    # Whether the encoding is good enough for numbers and dates, but may be wrong for other text.
    passes_through: bool = False

    @classmethod
    def detect(cls, path: Path) -> "TextFile":
        import chardet

        with path.open("rb") as file:
            data = file.read(_DETECTED_BYTES + 1)
        found = chardet.detect(data, max_bytes=_DETECTED_BYTES, include_encodings=_ENCODINGS, compat_names=False)
        # What starts as ASCII, with control characters or without, may go on as UTF-8.
        encoding = "utf-8" if found["encoding"] in ("ascii", None) else str(found["encoding"])
        return cls(path, encoding, passes_through=encoding in _NARROW)

    @contextlib.contextmanager
    def opened(self, why: str = "") -> Iterator[io.TextIOWrapper]:
        """The file, past any byte-order mark. `why` is added to the message if it can't be decoded."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE_BYTES))
        errors = "finbench.hold" if self.passes_through else "strict"
        try:
            with self.path.open(encoding=self.encoding, errors=errors, newline="") as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError as error:
            with contextlib.suppress(UnicodeError), self.path.open(encoding=self.encoding, errors="replace") as file:
                why = next((f", at line {n}{why}" for n, line in enumerate(file, 1) if "\ufffd" in line), why)
            raise InputError(
                f"{self.path} isn't text in {self.encoding.upper()}{why}. Save it as CSV in UTF-8, or name its "
                "encoding, as in --encoding cp1252 or --encoding shift_jis, or encoding='cp1252' in Python."
            ) from error

    def require_unicode(self, suffix: str) -> None:
        """Raise InputError unless the file is UTF-8. This format holds characters, so other bytes can't pass."""
        with TextFile(self.path, "utf-8").opened(f", and {suffix} can't hold its bytes unchanged") as file:
            while file.read(LONGEST_LINE_BYTES):
                pass

    def bytes_for(self, utf_8: bytes) -> bytes:
        """The bytes that the file has, or would have, for this text."""
        if utf_8.isascii():
            return utf_8
        return b"".join(
            bytes([ord(part) - _HELD_BYTES]) if number % 2 else part.encode(self.encoding, "backslashreplace")
            for number, part in enumerate(_HELD_BYTE.split(utf_8.decode()))
        )
