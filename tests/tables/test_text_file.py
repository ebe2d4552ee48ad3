from pathlib import Path

import pytest

from books_read import read, refusal
from finbench.tables import text_file

HEADER = "note,type,spot,strike,expiry,rate,volatility\n"


def book(*notes):
    return HEADER + "".join(f"{note},call,100,90,0.5,0.05,0.2\n" for note in notes)


def notes_of(content, **how):
    return [note for rows in read(content, **how).batches() for note in rows.batch.columns[0].to_pylist()]


@pytest.mark.parametrize("block", [64, 2**20])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_comes_through_wherever_its_first_accent_is(encoding, block, monkeypatch):
    monkeypatch.setattr(text_file, "_SAMPLE_BYTES", block)
    for plain in range(12):
        notes = [*["x" * plain] * 3, "Société Générale", "5 € Müller"]
        assert notes_of(book(*notes).encode(encoding)) == notes


@pytest.mark.parametrize("note", ["€90", "é", "😀★ 日本語 عربى", "\x1b\x01±", "a\0b"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_valid_unicode_is_read_however_odd_it_looks(note, encoding):
    assert notes_of(book(*[note] * 9).encode(encoding)) == [note] * 9


@pytest.mark.parametrize("name", ["Société Générale", "España", "€ hedge", "日本語"])
def test_one_stray_byte_is_named_by_its_line_and_garbles_nothing(name):
    content = book(name, "x", "a?b", "y").encode().replace(b"?", b"\x96")
    assert "isn't text in UTF-8, at line 4: 'a\ufffdb,call" in refusal(content)


def test_another_encoding_is_refused_until_it_is_named():
    content = book("x", "Газпром", *"y" * 500).encode("cp1251")
    assert "--encoding" in refusal(content)
    assert notes_of(content, encoding="Windows-1251")[1] == "Газпром"


def test_a_reading_as_windows_1252_shows_its_text():
    assert "Windows-1252, as in 'Nestlé'" in read(book("Nestlé").encode("cp1252")).notes[0]


def test_a_named_encoding_still_drops_the_byte_order_mark():
    assert read(book("é").encode("utf-8-sig"), encoding="utf8").sheet.names[0] == "note"


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(name):
    assert "no encoding called" in refusal(Path("any.csv"), encoding=name)
