"""Compiled code, kept between runs. Each file appears whole, so a killed worker leaves no lock behind."""

import contextlib
import hashlib
from pathlib import Path

import platformdirs

from finbench.isolation.temporary import rename_onto, temporary_file

MOST_KEPT = 1000
_DIGEST_BYTES = hashlib.sha256().digest_size


def file_for(folder: str, key: object) -> Path:
    return Path(platformdirs.user_cache_dir("finbench"), folder, hashlib.sha256(repr(key).encode()).hexdigest())


def read(file: Path) -> bytes | None:
    """A kept binary, if its digest is right. A damaged one could crash whatever loads it."""
    with contextlib.suppress(OSError):
        kept = file.read_bytes()
        if hashlib.sha256(binary := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
            return binary
    return None


def keep(file: Path, binary: bytes) -> None:
    """Add a binary, and remove its folder's oldest files if that is full. A cache that can't be written is left."""
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with temporary_file(file.parent) as draft:
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            rename_onto(draft, file)
        for old in sorted(file.parent.glob("[0-9a-f]*"), key=lambda each: each.stat().st_mtime_ns)[:-MOST_KEPT]:
            old.unlink()
