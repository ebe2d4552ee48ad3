"""Who may open a new file: nobody who can't open the file that it replaces, or the book that it comes from."""

import contextlib
import os
import stat
import sys
from pathlib import Path

_OWNER = stat.S_IRUSR | stat.S_IWUSR


def mode_for(path: Path, book: Path | None) -> int:
    """The mode of the file at `path`, or that of any new file, less what the book's mode denies to others."""
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    return (mode & book.stat().st_mode if book else mode) | _OWNER


def _has_access_list(path: Path) -> bool:
    """With a POSIX ACL, the group's bits are a mask for the users that it names, and not the group's own rights."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return "system.posix_acl_access" in os.listxattr(path)
    return False


def set_permissions(draft: Path, path: Path, book: Path | None) -> None:
    """Give a draft its final mode and group. A group keeps its rights only if it is the same group."""
    if sys.platform == "win32" or not (models := [each for each in (path, book) if each and each.exists()]):
        return
    # The umask applies to a new file, and not to one that is replaced.
    mode = mode_for(path, book) if path.exists() else stat.S_IMODE(draft.stat().st_mode)
    group_only = mode & stat.S_IRWXG & ~(mode << 3)
    if group_only:
        with contextlib.suppress(OSError):
            os.chown(draft, -1, models[0].stat().st_gid)
    is_same_group = all(model.stat().st_gid == draft.stat().st_gid for model in models)
    if not is_same_group or (book and (_has_access_list(book) or _has_access_list(draft))):
        mode &= ~group_only
    # Some file systems have no modes.
    with contextlib.suppress(OSError):
        draft.chmod(mode)
