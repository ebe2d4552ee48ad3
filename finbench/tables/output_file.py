"""The file that `--output` names. It replaces only what finbench wrote there, and nobody has changed since.

A CSV has no place for a mark, and a priced book looks like any other. So the digest of each output is kept in the
user's cache folder, under a hash of its path. If that is lost, the output counts as the user's own file.
"""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from finbench.errors import InputError
from finbench.tables.files import check_writable, digest_of, draft_of, put_in_place, replace_text


@dataclass(frozen=True)
class OutputFile:
    path: Path
    # The file that its rows come from.
    book: Path | None = None
    force: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def _digest_file(self) -> Path:
        name = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:32]
        return Path(platformdirs.user_cache_dir("finbench"), "outputs", name)

    def _may_write(self) -> bool:
        if self.force or not self.path.exists() or not self.path.stat().st_size:
            return True
        try:
            return self._digest_file.read_bytes() == digest_of(self.path).encode()
        except OSError:
            return False

    def check(self) -> None:
        """Raise before any work what would otherwise be found after it."""
        with contextlib.suppress(OSError):
            if self.book and self.path.samefile(self.book):
                raise InputError(
                    f"{self.path} is the input file, which finbench never replaces. Name another for --output."
                )
        check_writable(self.path)
        if not self._may_write():
            raise InputError(
                f"{self.path} exists, and as far as finbench can tell it isn't its own output, or has been changed. "
                "Name another file, or replace it with --force (force=True in Python)."
            )

    def draft(self) -> contextlib.AbstractContextManager[Path]:
        """An empty file to write, which is discarded unless it is given to `keep`. A link is written through."""
        return draft_of(self.path.resolve(), self.book)

    def keep(self, draft: Path) -> None:
        """Raises OSError, as a failed write does, if someone has saved a file at the path since `check`."""
        digest = digest_of(draft)
        if not self._may_write():
            raise OSError("another program wrote to it in the meantime, so it was left alone")
        put_in_place(draft, self.path.resolve())
        with contextlib.suppress(OSError):
            replace_text(self._digest_file, digest)
