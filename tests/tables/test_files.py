import errno
import os
import sys
from pathlib import Path

import pytest

from finbench.errors import DeviceError
from finbench.tables.files import check_writable


def test_a_check_leaves_nothing_behind():
    check_writable(Path("new/folder/out.csv"))
    assert list(Path().iterdir()) == []


def test_a_folder_that_windows_refuses_is_tried_once(monkeypatch):
    """There os.access ignores a folder's access list, so tempfile takes a refusal for a name that is in use."""
    attempts = []

    def refuse(name, *_, **__):
        attempts.append(name)
        raise PermissionError(errno.EACCES, "Permission denied")

    path = Path("out.csv")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        patch.setattr("tempfile._os", type("Windows", (), {**vars(os), "name": "nt"}))
        with pytest.raises(DeviceError, match=r"Can't write to out\.csv: Permission denied"):
            check_writable(path)
    # Linux is also asked for a file with no name.
    assert len(attempts) == (2 if sys.platform == "linux" else 1)
