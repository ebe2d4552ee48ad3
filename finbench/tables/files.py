"""Files that appear whole or not at all."""

import contextlib
import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from finbench.errors import DeviceError, FinbenchError, InputError
from finbench.isolation.temporary import rename_onto, temporary_file
from finbench.tables.permissions import mode_for, set_permissions

_LONGEST_NAME_BYTES = 255


def as_path(name: object, kind: str) -> Path | None:
    """A file or folder that the user named. A shell leaves the `~` in `--csv=~/all.csv`, so it is expanded here."""
    if name is None:
        return None
    if not isinstance(name, str | os.PathLike) or str(name) in ("", "-") or "\0" in str(name):
        raise InputError(f"{kind} must be a path, not {name!r}.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on an unknown user)
    if any(len(os.fsencode(part)) > _LONGEST_NAME_BYTES for part in path.parts):
        raise InputError(f"{kind} has a name of over {_LONGEST_NAME_BYTES} bytes, which file systems refuse.")
    return path


def write_error(path: Path, error: OSError) -> FinbenchError:
    """A path that can't name a file is a bad argument. Anything else is a failed write."""
    if isinstance(error, FileExistsError | NotADirectoryError):
        return InputError(f"Can't write to {path}: part of that path is a file, where a folder is needed.")
    if error.errno == errno.ELOOP:
        return InputError(f"Can't write to {path}: its links go round in a circle.")
    if isinstance(error, IsADirectoryError):
        return InputError(f"Can't write to {path}: it is a folder, where a file is needed.")
    return DeviceError(f"Can't write to {path}: {error.strerror or error}.")


def digest_of(path: Path) -> str:
    """The file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_writable(path: Path, shown: Path | None = None) -> None:
    """Raise now what writing this file would raise later. Nothing is left behind, not even a missing folder."""
    try:
        if path.is_dir():
            raise IsADirectoryError(path)
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise InputError(f"Can't write to {path}: it is a pipe or a device, which a file would replace.")
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        with temporary_file(nearest):
            pass
    except OSError as error:
        raise write_error(shown or path, error) from error


@contextlib.contextmanager
def draft_of(path: Path, book: Path | None = None) -> Iterator[Path]:
    """An empty temporary file that can take `path`'s place. It is no more open than that file, or than the book."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary_file(path.parent, mode_for(path, book)) as draft:
        set_permissions(draft, path, book)
        yield draft


def put_in_place(draft: Path, path: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    rename_onto(draft, path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` if the block ends well. A link is written through, and a file keeps its mode."""
    path = path.resolve()
    with draft_of(path) as draft:
        yield draft
        put_in_place(draft, path)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
