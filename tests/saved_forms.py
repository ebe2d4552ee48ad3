"""The example books, as people save them."""

import csv
import datetime
import io
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from support import ROOT

EXAMPLES = {"black-scholes": ROOT / "examples/options.csv", "bonds": ROOT / "examples/bonds.csv"}
RATES = {"rate", "dividend", "volatility", "coupon"}
NUMBERS = {*RATES, "spot", "strike", "expiry", "clean_price"}
DATES = {"issue", "maturity", "settlement"}
SHORT = {"type": "cp_flag", "spot": "S", "strike": "K", "expiry": "T", "rate": "r", "dividend": "q"} | {
    "volatility": "sigma",
    "coupon": "Cpn",
    "clean_price": "Price",
    "settlement": "settleDate",
    "day_count": "Basis",
}
WORDS = {"call": "C", "put": "PUT", "30/360": "30/360 (Bond Basis)", "act/act": "Actual/Actual ICMA"}
WORDS |= {"1": "Annual", "2": "Semi-Annual", "4": "Q"}


def clean_rows(name):
    return list(csv.reader(io.StringIO(EXAMPLES[name].read_text(encoding="utf-8"))))


def changed(rows, columns, change):
    header, *body = rows
    return [header, *([change(c) if n in columns else c for n, c in zip(header, row, strict=True)] for row in body)]


def dated(rows, pattern):
    return changed(rows, DATES, lambda cell: datetime.date.fromisoformat(cell).strftime(pattern))


def renamed(rows, change):
    return [[change(name) for name in rows[0]], *rows[1:]]


def text(rows, encoding="utf-8", before="", name="book.csv", **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    Path(name).write_bytes((before + out.getvalue()).encode(encoding))
    return Path(name)


def typed(rows):
    return changed(changed(changed(rows, NUMBERS, float), DATES, datetime.date.fromisoformat), {"frequency"}, int)


def workbook(rows, name="book.xlsx", percent=False, titled=False, mac=False):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.epoch = datetime.datetime(1904, 1, 1) if mac else book.epoch
    sheet = book.create_sheet("Book") if titled else book.active
    for row in [["Positions at close"], [], *([None, *row] for row in rows)] if titled else rows:
        sheet.append(row)
    for column in sheet.iter_cols() if percent else ():
        for cell in column[1:] if column[0].value in RATES else ():
            cell.number_format = "0.00%"
    book.save(name)
    return Path(name)


def columnar(rows, name="book.parquet"):
    parquet.write_table(pa.table(list(map(list, zip(*rows[1:], strict=True))), rows[0]), name)
    return Path(name)


def _percent(cell):
    return f"{float(cell) * 100:.10g}"


def _serial(year, month, day):
    return lambda cell: (datetime.date.fromisoformat(cell) - datetime.date(year, month, day)).days


def _european(rows):
    swap = str.maketrans(".,", ",.")
    return dated(changed(rows, NUMBERS, lambda cell: f"{float(cell):,}".translate(swap)), "%d.%m.%Y")


FORMS = {
    "tsv": lambda rows: text(rows, delimiter="\t", name="book.tsv"),
    "columns reversed, in capitals": lambda rows: text([row[::-1] for row in renamed(rows, str.upper)]),
    "headers in words": lambda rows: text(renamed(rows, lambda name: f" {name.replace('_', ' ').title()} ")),
    "short names": lambda rows: text(renamed(rows, lambda name: SHORT.get(name, name))),
    "other spellings": lambda rows: text(changed(rows, {"type", "day_count", "frequency"}, WORDS.get)),
    "BOM and CRLF": lambda rows: text(rows, "utf-8-sig", lineterminator="\r\n"),
    "CR": lambda rows: text(rows, lineterminator="\r"),
    "UTF-16": lambda rows: text(rows, "utf-16", delimiter="\t", name="book.txt"),
    "UTF-16 with no mark": lambda rows: text(rows, "utf-16-le"),
    "Windows-1252": lambda rows: text(rows, "cp1252"),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "European": lambda rows: text(_european(rows), "cp1252", "sep=;\n", delimiter=";"),
    "thousands": lambda rows: text(changed(rows, NUMBERS, lambda cell: f"{float(cell):,}")),
    "spaced thousands": lambda rows: text(changed(rows, NUMBERS, lambda c: f"{float(c):,}".replace(",", "\xa0"))),
    "percent signs": lambda rows: text(changed(rows, RATES, lambda cell: f"{_percent(cell)}%")),
    "percent headers": lambda rows: text(renamed(changed(rows, RATES, _percent), lambda n: n + " (%)" * (n in RATES))),
    "title": lambda rows: text(rows, before='"Book, 5" lots; rate\n\nAs of today\n'),
    "blank rows": lambda rows: text([rows[0], [], *rows[1:3], [""] * len(rows[0]), [" "], *rows[3:], []]),
    "trailing commas": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]),
    "American dates": lambda rows: text(dated(rows, "%m/%d/%Y")),
    "British dates": lambda rows: text(dated(rows, "%d/%m/%Y 00:00")),
    "month names": lambda rows: text(dated(rows, "%B %d, %Y")),
    "Excel's month names": lambda rows: text(dated(rows, "%d-%b-%y")),
    "compact dates": lambda rows: text(dated(rows, "%Y%m%d")),
    "serial dates": lambda rows: text(changed(rows, DATES, _serial(1899, 12, 30))),
    "xlsx": lambda rows: workbook(typed(rows)),
    "xlsx of text": workbook,
    "xlsx with percent formats": lambda rows: workbook(typed(rows), percent=True),
    "xlsx with a title, on a second sheet": lambda rows: workbook(typed(rows), titled=True),
    "xlsx with 1904 serials": lambda rows: workbook(changed(rows, DATES, _serial(1904, 1, 1)), mac=True),
    "parquet": lambda rows: columnar(typed(rows)),
    "parquet of text, misnamed": lambda rows: columnar(rows, "book.csv"),
}
