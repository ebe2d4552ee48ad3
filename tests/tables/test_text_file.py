import subprocess
from pathlib import Path

import pytest
from pyarrow import parquet

from books_read import column, read, refusal
from finbench import InputError
from finbench.jobs.options import Options
from finbench.jobs.price.job import Job, read_price_request
from finbench.jobs.price.to_file import write_priced
from finbench.tables import text_file
from support import FINBENCH

HEADER = "note,type,spot,strike,expiry,rate,volatility\n"


def book(*notes):
    return HEADER + "".join(f"{note},call,100,90,0.5,0.05,0.2\n" for note in notes)


def notes_of(content, **how):
    return [note for rows in read(content, **how).batches() for note in rows.batch.columns[0].to_pylist()]


def priced(content, name="out.csv", **how):
    """The bytes that `price` writes."""
    book = read(content, **how)
    job = Job(read_price_request("black-scholes", Options(backend="numpy")), book.good_rows, here=True)
    write_priced(job, book, Path(name), Path(name).suffix, lambda *_: None)
    return Path(name).read_bytes()


def without_prices(output):
    return b"".join(line.rpartition(b",")[0] + b"\n" for line in output.split(b"\n")[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_unicode_and_windows_1252_are_read(encoding):
    notes = ["x", "Société Générale", "5 € Müller"]
    content = book(*notes).replace(",90,", ",€90,").encode(encoding)
    assert (notes_of(content), column(read(content), "strike")) == (notes, [90] * 3)


@pytest.mark.parametrize("note", ["€90", "é", "😀★ 日本語 عربى", "\x1b\x01±", "a\0b"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_valid_unicode_is_read_however_odd_it_looks(note, encoding):
    assert notes_of(book(*[note] * 9).encode(encoding)) == [note] * 9


@pytest.mark.parametrize("plain_rows", [0, 200], ids=["at the start", "past the bytes that are detected"])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("トヨタ", "shift_jis"),
        ('"表、ソ, 一"', "shift_jis"),
        ("Газпром", "cp1251"),
        ("中国银行", "gbk"),
        ("Nestlé", "cp1252"),
    ],
)
def test_legacy_text_goes_back_out_in_the_same_bytes_and_other_formats_ask(name, encoding, plain_rows, monkeypatch):
    monkeypatch.setattr(text_file, "_DETECTED_BYTES", 2**12)
    content = book(*"x" * plain_rows, name).encode(encoding)
    assert without_prices(priced(content)) == content
    assert without_prices(priced(content, encoding=encoding)) == content.decode(encoding).encode()
    for output in ("out.xlsx", "out.parquet"):
        with pytest.raises(InputError, match=f"at line {plain_rows + 2}, .* --encoding"):
            priced(content, output)
        assert not Path(output).exists()


@pytest.mark.parametrize("plain", ["x", "Societe Generale", "\x01"])
def test_unicode_past_the_bytes_that_are_detected_is_still_unicode(plain, monkeypatch):
    monkeypatch.setattr(text_file, "_DETECTED_BYTES", 2**12)
    priced(book(*[plain] * 200, "日本語").encode(), "out.parquet")
    assert parquet.read_table("out.parquet")["note"][-1].as_py() == "日本語"


def test_one_stray_byte_garbles_nothing():
    content = book("日本語", "a?b").encode().replace(b"?", b"\x96")
    assert "isn't text in UTF-8, at line 3" in refusal(content, encoding="utf-8")
    assert without_prices(priced(content)) == content


def test_standard_output_has_the_same_bytes_too():
    Path("book.csv").write_bytes(content := book("トヨタ").encode("shift_jis"))
    command = [*FINBENCH, "price", "black-scholes", "book.csv", "--backend", "numpy"]
    assert without_prices(subprocess.run(command, capture_output=True, check=True).stdout) == content


def test_a_header_that_may_be_garbled_is_said_to_be():
    assert "give --encoding" in refusal(book("x").replace("spot", "原資産").encode("shift_jis"))


def test_a_named_encoding_still_drops_the_byte_order_mark():
    assert read(book("é").encode("utf-8-sig"), encoding="utf8").sheet.names[0] == "note"


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(name):
    assert "no encoding called" in refusal(Path("any.csv"), encoding=name)
