"""What a killed process leaves of its temporary files."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from finbench.isolation import temporary
from finbench.isolation.temporary import rename_onto, temporary_file
from support import FINBENCH

# It stands for a process on a system where every file has a name.
HOLDER = """
import sys
from finbench.isolation import temporary
temporary._open_unnamed = lambda *_: None
with temporary.temporary_file(), temporary.temporary_folder():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "temporary").mkdir()
    return tmp_path / "temporary"


def needs_unnamed_files(folder):
    with temporary_file(folder) as path:
        if path.parent == folder:
            pytest.skip("files here must have names")


def left_after_another_use(folder):
    with temporary_file(folder):
        pass
    return len(list(folder.iterdir()))


@pytest.mark.parametrize("is_named", [False, True])
def test_a_temporary_file_takes_anothers_place_or_is_gone(folder, monkeypatch, is_named):
    if is_named:
        monkeypatch.setattr(temporary, "_open_unnamed", lambda *_: None)
    (folder / "out").write_text("old")
    with temporary_file(folder) as kept, temporary_file(folder) as dropped:
        kept.write_text("new")
        dropped.write_text("dropped")
        rename_onto(kept, folder / "out")
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("out", "new")]


def test_named_files_are_cleared_once_their_process_has_ended_if_they_are_this_users_and_hosts(folder, monkeypatch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], env={**os.environ, "TMPDIR": str(folder)}, **pipes) as holder:
        holder.stdout.readline()
        assert left_after_another_use(folder) == 2
        holder.kill()
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another-host")
        assert left_after_another_use(folder) == 2
    if sys.platform != "win32":
        with monkeypatch.context() as patch:
            patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
            assert left_after_another_use(folder) == 2
    assert left_after_another_use(folder) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "price black-scholes book.csv --output out/priced.xlsx",
        "run black-scholes --input book.csv --output out/items.xlsx",
        "run black-scholes --input book.csv --repeat 50",
    ],
)
def test_nothing_of_a_book_is_left_after_sigkill(folder, line):
    needs_unnamed_files(folder)
    rows = "".join(f"call,100,{90 + number / 1e4},1,0.03,0,0.2\n" for number in range(100_000))
    Path("book.csv").write_text(f"type,spot,strike,expiry,rate,dividend,volatility\n{rows}")
    Path("out").mkdir()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [*FINBENCH, *line.split(), "--backend", "numpy"]
    with psutil.Popen(command, env={**os.environ, "TMPDIR": str(folder)}, **quiet) as process:

        def is_under_way():
            has_saved = "--repeat" in line and Path("results").exists()
            return has_saved or len(open_files(process, folder, Path("out").absolute())) >= (
                2 if "price " in line else 3
            )

        while not is_under_way():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert [*folder.iterdir(), *Path("out").iterdir()] == []


def open_files(process, *folders):
    """Those in these folders that the process or its workers hold, with or without a name."""
    found = set()
    for each in (process, *process.children()):
        with contextlib.suppress(OSError):
            found |= {descriptor.readlink() for descriptor in Path(f"/proc/{each.pid}/fd").iterdir()}
    return [path for path in found if path.parent in folders]
