"""The one file that `finbench contribute` writes: a zip of `doctor`'s report and the score's record."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from finbench.records.result import Run
from finbench.records.store import new_run_id
from finbench.tables.files import replacing, write_error


def write_contribution(folder: Path, report: Iterable[str], run: Run | None) -> Path:
    """The file is named for its run, so it replaces none. It has no record if no device could be scored."""
    path = folder / f"finbench-{run.run_id if run else new_run_id()}.zip"
    try:
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("doctor.txt", "".join(f"{line}\n" for line in report).encode(errors="backslashreplace"))
            if run and run.record:
                archive.writestr(run.record.name, run.record.read_bytes())
    except OSError as error:
        raise write_error(path, error) from error
    return path
