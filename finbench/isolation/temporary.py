"""Temporary files that a child process can open, and that a killed process doesn't leave for good.

On Linux such a file has no name, if its file system allows that, and goes with its process. Any other is named for the
process that made it, and once that has ended, the next one made in the same folder clears it away.
"""

import contextlib
import hashlib
import os
import platform
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

_PROCESSES = Path("/proc")


def _name_prefix() -> str:
    """A process id means something only on one host, and in one container, so names start with a hash of those."""
    place = [platform.node()]
    with contextlib.suppress(OSError):
        place.append(str((_PROCESSES / "self/ns/pid").readlink()))
    return f".finbench-{hashlib.sha256(repr(place).encode()).hexdigest()[:8]}-"


def _new_name() -> str:
    return f"{_name_prefix()}{os.getpid()}-{secrets.token_hex(4)}.tmp"


def _has_ended(process_id: int) -> bool:
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _clear_stale(folder: Path) -> None:
    """Remove what this user's ended processes have left in the folder."""
    prefix = _name_prefix()
    for path in folder.glob(f"{prefix}*.tmp"):
        owner = re.fullmatch(r"(\d{1,9})-[0-9a-f]{8}", path.stem.removeprefix(prefix))
        with contextlib.suppress(OSError):
            status = path.lstat()
            if owner and (sys.platform == "win32" or status.st_uid == os.geteuid()) and _has_ended(int(owner[1])):
                (shutil.rmtree if stat.S_ISDIR(status.st_mode) else os.unlink)(path)


def _open_unnamed(folder: Path, mode: int, stack: contextlib.ExitStack) -> Path | None:
    """A path to a new file that is in no folder's listing, or None if the system can't make one."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            descriptors = (_PROCESSES / "self/fd").resolve()
            # A privileged interpreter's descriptors belong to root, and its children can't open them.
            if descriptors.stat().st_uid == os.geteuid():
                descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
                stack.callback(os.close, descriptor)
                return descriptors / str(descriptor)
    return None


def _remove(path: Path, owner: int) -> None:
    # A forked process inherits the duty to clean up, but not the file.
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def temporary_file(folder: Path | None = None, mode: int = 0o600) -> Iterator[Path]:
    """An empty file on the file system of `folder`, which is the temporary folder by default."""
    folder = folder or Path(tempfile.gettempdir())
    _clear_stale(folder)
    with contextlib.ExitStack() as stack:
        if not (path := _open_unnamed(folder, mode, stack)):
            # Not tempfile, which on Windows before Python 3.13 retries for ever in a folder that can't be written.
            path = folder / _new_name()
            path.touch(mode, exist_ok=False)
            stack.callback(_remove, path, os.getpid())
        yield path


def rename_onto(temporary: Path, path: Path) -> None:
    """Make a temporary file of `path`'s folder take its place, in one step."""
    if temporary.parent == path.parent:
        temporary.replace(path)
        return
    # A link can't replace a file, so a file that has no name first gets a temporary one.
    named = path.with_name(_new_name())
    descriptors = os.open(temporary.parent, os.O_RDONLY)
    try:
        # Only when it is given a folder's descriptor does Python link to the file, and not to its entry in /proc.
        os.link(temporary.name, named, src_dir_fd=descriptors)
        named.replace(path)
    finally:
        os.close(descriptors)
        named.unlink(missing_ok=True)


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder always has a name, so this is no place for a user's data."""
    parent = Path(tempfile.gettempdir())
    _clear_stale(parent)
    folder = parent / _new_name()
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
