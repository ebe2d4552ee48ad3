import zipfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from finbench.tables.workbook import open_workbook
from finbench.tables.writer import table_writer

PATH = Path("book.xlsx")
PIECES = st.sampled_from(["_", "x", "005F", "000D", "_x0041", "x005F_", "\r", "\n", "\x01", "\uffff", " ", "é", "😀"])


def write(texts):
    with table_writer(PATH, ".xlsx", ["id"]) as sink:
        sink.write([texts])


def read():
    (batch,) = open_workbook(PATH, lambda names: names.count("id"), None).batches()
    return list(batch.columns[0])


def write_as_excel_does(stored):
    """One cell, whose text is in the table of shared strings."""
    write(["inline"])
    with zipfile.ZipFile(PATH) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace('t="inlineStr"><is><t>inline</t></is>', 't="s"><v>0</v>')
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{namespace}"><si>{stored}</si></sst>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", listed)
    with zipfile.ZipFile(PATH, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


@given(st.lists(st.lists(PIECES, max_size=6).map(lambda pieces: "a" + "".join(pieces)), min_size=1, max_size=8))
@example(["_x000D_", "_x005F_", "_x005F_x000D_", "_x0041_x0042_", "_x0041\r", "x005F_", "a\r\nb"])
def test_text_comes_back_as_it_was_written(texts):
    write(texts)
    assert read() == texts


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("<t>a_x000D_b_x000d_c</t>", "a\rb\rc"),
        ("<t>_x005F_x000D_</t>", "_x000D_"),
        ("<t>_x005F_x005F_</t>", "_x005F_"),
        ("<t>box005F_1</t>", "box005F_1"),
        ("<t>_xD83D__xDE00_ _xD83D_</t>", "😀 \ufffd"),
        ("<r><t>plain, </t></r><r><rPr><b/></rPr><t>_x005F_x0041_</t></r>", "plain, _x0041_"),
    ],
)
def test_a_shared_strings_codes_are_undone_once(stored, text):
    write_as_excel_does(stored)
    assert read() == [text]
