"""The folder of a report. A new report replaces the last one's files, but none that someone has changed or added."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from finbench.errors import InputError
from finbench.tables.files import digest_of, draft_of, put_in_place

# Each of its lines has the SHA-256 and the name of a file that the last report wrote.
_MANIFEST = ".finbench-report"


class ReportFolder:
    def __init__(self, folder: Path, force: bool) -> None:
        self._folder, self._force = folder, force
        manifest = folder / _MANIFEST
        self._listed = set(manifest.read_text("utf-8", "replace").splitlines()) if manifest.is_file() else set()

    def _is_as_written(self, name: str) -> bool:
        path = self._folder / name
        return path.is_file() and not path.is_symlink() and f"{digest_of(path)}  {name}" in self._listed

    def check(self, names: Iterable[str]) -> None:
        for name in () if self._force else names:
            if os.path.lexists(self._folder / name) and not self._is_as_written(name):
                raise InputError(
                    f"{self._folder / name} isn't as an earlier report left it, and would be replaced. Name another "
                    "--out, or replace it with --force."
                )

    def _put(self, name: str, data: bytes) -> None:
        with draft_of(self._folder / name) as draft:
            draft.write_bytes(data)
            put_in_place(draft, self._folder / name)

    def _put_manifest(self, lines: Iterable[str]) -> None:
        self._put(_MANIFEST, "".join(f"{line}\n" for line in sorted(lines)).encode())

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write the files, and remove the last report's figures that this one lacks."""
        self.check(files)
        lines = {f"{hashlib.sha256(data).hexdigest()}  {name}" for name, data in files.items()}
        # If the writing is cut short, the folder has files of both reports.
        self._put_manifest(self._listed | lines)
        for name, data in files.items():
            self._put(name, data)
        for path in (self._folder / "figures").glob("*"):
            if (name := f"figures/{path.name}") not in files and self._is_as_written(name):
                path.unlink()
        self._put_manifest(lines)
