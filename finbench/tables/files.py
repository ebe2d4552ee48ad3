"""Files that appear whole or not at all."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path

from finbench.errors import DeviceError, FinbenchError, InputError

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


def _new_draft(folder: Path) -> Path:
    draft = folder / f".finbench-{secrets.token_hex(4)}.draft"
    draft.touch(exist_ok=False)
    return draft


def check_writable(path: Path, shown: Path | None = None) -> None:
    """Raise now what writing this file would raise later. Nothing is left behind, not even a missing folder."""
    try:
        if path.is_dir():
            raise IsADirectoryError(path)
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise InputError(f"Can't write to {path}: it is a pipe or a device, which a file would replace.")
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        # Not tempfile, which on Windows before Python 3.13 retries for ever in a folder that can't be written.
        _new_draft(nearest).unlink()
    except OSError as error:
        raise write_error(shown or path, error) from error


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, to be renamed onto it. It is removed if it is still there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _new_draft(path.parent)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` if the block ends well. A link is written through, and a file keeps its mode."""
    path = path.resolve()
    with draft_of(path) as draft:
        with contextlib.suppress(OSError):
            draft.chmod(path.stat().st_mode | stat.S_IWUSR | stat.S_IRUSR)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
