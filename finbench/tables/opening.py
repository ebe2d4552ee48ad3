"""Opening a user's file. Its first bytes tell its format, since its name may not."""

from pathlib import Path

from finbench.errors import InputError
from finbench.tables.delimited import open_delimited
from finbench.tables.sheet import HeaderScore, Sheet

_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx with no password, or as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"ARROW1": "an Arrow file. Save it as Parquet",
}


def open_sheet(path: Path, score: HeaderScore, sheet_name: str | None, encoding: str | None) -> Sheet:
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device, and finbench reads its input twice"
        raise InputError(f"{path} is {kind}. Name a file.")
    with path.open("rb") as file:
        start = file.read(8)
    for mark, advice in _UNREAD_FORMATS.items():
        if start.startswith(mark):
            raise InputError(f"{path} is {advice}.")
    if start.startswith(b"PK\x03\x04"):
        from finbench.tables.workbook import open_workbook

        return open_workbook(path, score, sheet_name)
    if sheet_name is not None:
        raise InputError(f"{path} isn't a workbook, so it has no sheet {sheet_name!r}.")
    if start.startswith(b"PAR1"):
        from finbench.tables.parquet_file import open_parquet

        return open_parquet(path)
    return open_delimited(path, score, encoding)
