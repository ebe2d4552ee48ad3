"""An output replaces only finbench's own, and is no more open than its book."""

import os
import shutil
import stat
import struct
import sys
from pathlib import Path

import openpyxl
import pytest

import finbench
from finbench.errors import InputError
from finbench.tables.output_file import OutputFile
from support import ROOT, cli

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")


def run(output, size=3, **settings):
    finbench.run("black-scholes", backend="numpy", size=size, output=output, **settings)
    return Path(output).read_bytes()


def write(output):
    with output.draft() as draft:
        draft.write_text("new")
        output.keep(draft)
    return stat.S_IMODE(output.path.stat().st_mode)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_finbenchs_own_output_and_an_empty_file_are_replaced(name):
    Path(name).touch()
    assert run(name) != run(name, size=4)


def test_a_users_book_is_replaced_only_by_force():
    book = Path(shutil.copy(ROOT / "examples/options.csv", "other.csv")).read_bytes()
    with pytest.raises(InputError, match=r"other\.csv exists.*--force"):
        run("other.csv", results="results")
    assert (Path("other.csv").read_bytes(), Path("results").exists()) == (book, False)
    with pytest.raises(InputError, match="is the input file"):
        run("other.csv", input="other.csv", force=True)
    assert run("other.csv", force=True) != book


def test_an_output_that_has_gained_a_sheet_or_a_row_is_the_users():
    run("desk.xlsx")
    workbook = openpyxl.load_workbook("desk.xlsx")
    workbook.create_sheet("Hedges")["A1"] = "mine"
    workbook.save("desk.xlsx")
    Path("desk.csv").write_bytes(run("desk.csv") + b"call,1,1,1,0,0,0.2,\n")
    for name in ("desk.xlsx", "desk.csv"):
        with pytest.raises(InputError, match="--force"):
            run(name)
    assert openpyxl.load_workbook("desk.xlsx").sheetnames == ["finbench", "Hedges"]


def test_a_file_that_is_saved_during_the_work_is_kept():
    output = OutputFile(Path("out.csv"))
    output.check()
    output.path.write_text("mine")
    with pytest.raises(OSError, match="in the meantime"):
        write(output)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


@posix_only
@pytest.mark.parametrize(
    ("book_mode", "old_mode", "mode"),
    [
        (0o600, None, 0o600),
        (0o640, None, 0o640),
        (0o400, None, 0o600),
        (0o777, None, 0o644),
        (0o600, 0o666, 0o600),
        (0o644, 0o600, 0o600),
        (0o664, 0o664, 0o664),
    ],
)
def test_a_copy_is_no_more_open_than_its_book_or_the_file_that_it_replaces(book_mode, old_mode, mode):
    for name, its_mode in (("book.csv", book_mode), ("out.csv", old_mode)):
        if its_mode:
            Path(name).touch()
            Path(name).chmod(its_mode)
    umask = os.umask(0o022)
    try:
        assert write(OutputFile(Path("out.csv"), Path("book.csv"))) == mode
    finally:
        os.umask(umask)


@posix_only
def test_a_copy_in_another_group_than_its_books_gives_that_group_nothing(monkeypatch):
    book = Path("book.csv")
    book.touch(0o640)
    others = [group for group in (os.getgroups() if os.geteuid() else [1, 2]) if group != book.stat().st_gid]
    if not others:
        pytest.skip("this user is in one group only")
    os.chown(book, -1, others[0])
    assert (write(OutputFile(Path("a.csv"), book)), Path("a.csv").stat().st_gid) == (0o640, others[0])

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    assert write(OutputFile(Path("b.csv"), book)) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's access lists are read")
def test_a_book_that_is_shared_with_one_user_gives_its_group_nothing():
    book = Path("book.csv")
    book.touch()
    # Each entry's kind, rights and user: the owner, one other user, the group, the mask, and everyone else.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(book, "system.posix_acl_access", access_list)
    except OSError:
        pytest.skip("this file system has no access lists")
    assert (stat.S_IMODE(book.stat().st_mode), write(OutputFile(Path("out.csv"), book))) == (0o640, 0o600)


@posix_only
def test_the_output_of_a_timed_book_is_as_private_as_the_book():
    Path(shutil.copy(ROOT / "examples/options.csv", "book.csv")).chmod(0o600)
    run("out.csv", input="book.csv")
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600


@posix_only
@pytest.mark.slow
def test_price_leaves_a_users_workbook_and_keeps_a_private_book_private():
    Path(shutil.copy(ROOT / "examples/options.csv", "book.csv")).chmod(0o600)
    workbook = openpyxl.Workbook()
    workbook.create_sheet("Hedges")
    workbook.save("desk.xlsx")
    mine, line = Path("desk.xlsx").read_bytes(), "price black-scholes book.csv --backend numpy -o desk.xlsx"
    refusal = cli(line)
    assert (refusal.returncode, "Device" in refusal.words, Path("desk.xlsx").read_bytes()) == (2, False, mine)
    assert (cli(f"{line} --force").returncode, cli(line).returncode) == (0, 0)
    assert stat.S_IMODE(Path("desk.xlsx").stat().st_mode) == 0o600
