import zipfile
from pathlib import Path

import pytest

from books_read import column, read, refusal
from finbench.books import book as book_module
from finbench.tables import delimited
from saved_forms import clean_rows, typed, workbook

OPTIONS = "type,spot,strike,expiry,rate,volatility\n"
GOOD = "call,100,90,0.5,0.05,0.2\n"
BONDS = "frequency,day_count,issue,maturity,settlement,coupon,clean_price\n"


@pytest.mark.parametrize(
    ("content", "message", "setting", "name", "values"),
    [
        (
            BONDS + "2,a/a,2020-01-01,03/04/2025,2021-01-01,0.05,99\n",
            "line 2: maturity '03/04/2025' could be 2025-04-03 or 2025-03-04, and no other cell shows which. "
            "Say which with --date-order dmy or --date-order mdy",
            {"date_order": "mdy"},
            "maturity",
            [20151],
        ),
        (
            BONDS + "2,a/a,13/01/2020,03/04/2025,01/13/2021,0.05,99\n2,a/a,13/01/2020,03/04/2025,2021-01-13,0.05,99\n",
            "other cells disagree ('13/01/2020' and '01/13/2021')",
            {"date_order": "dmy"},
            "maturity",
            [20181],
        ),
        (
            OPTIONS + "".join(f"call,100,90,1,0.05,{v}\n" for v in (20, 25, 30)),
            "go up to 30, which is unlikely to be a decimal",
            {"unit": {"volatility": "percent"}},
            "volatility",
            [0.2, 0.25, 0.3],
        ),
        (
            OPTIONS + "".join(f"call,100,90,1,{r},0.2\n" for r in (0.25, 0.5, 4.35)),
            "--unit rate=percent",
            {"unit": {"rate": "%"}},
            "rate",
            [0.0025, 0.005, 0.0435],
        ),
        (
            OPTIONS.replace("volatility", "Vol (%)") + GOOD,
            "says percent, but it looks like decimals",
            {"unit": {"volatility": "decimal"}},
            "volatility",
            [0.2],
        ),
        (
            OPTIONS + 'c,500.5,"1,000",1,0,0\nc,1,"1,20",1,0,0\n',
            "other cells disagree",
            {"decimal": "point"},
            "strike",
            [1000],
        ),
        *(
            (
                OPTIONS.replace("\n", f",{header}\n") + GOOD.replace("\n", ",0.15\n"),
                header,
                {"column": {"dividend": ""}},
                "dividend",
                [0],
            )
            for header in ("Dividend ($)", "EQY_DVD_YLD_IND")
        ),
        (OPTIONS + "call,100,90,73,0.05,0.2\n", "--unit expiry=days", {"unit": {"expiry": "days"}}, "expiry", [0.2]),
        *(
            (
                OPTIONS + f"call,100,90,{date},0.05,0.2\n",
                "is a date, and expiry is a time in years. Give the day to count from: --valuation-date YYYY-MM-DD",
                {"valuation_date": "2025-01-01"},
                "expiry",
                [0.2],
            )
            for date in ("2025-03-15", "15 Mar 2025", "45731", "20250315")
        ),
        (
            (OPTIONS + "call,1.234,90,1,5%,20%\n").replace(",", ";"),
            "spot '1.234' could be 1.234 or 1234",
            {"decimal": "comma"},
            "spot",
            [1234],
        ),
        (
            "vol,sigma,type,S,K,T,r\n0.1,0.3,c,1,1,1,0\n",
            "--column volatility=vol",
            {"column": {"volatility": "sigma"}},
            "volatility",
            [0.3],
        ),
        (
            OPTIONS.replace("\n", ",Rendite\n") + GOOD.replace("\n", ",0.02\n"),
            "'Rendite' could be dividend, and would change the results. Say which with --column dividend=Rendite",
            {"column": {"dividend": "Rendite"}},
            "dividend",
            [0.02],
        ),
        (
            BONDS.replace("clean_price", "Price (close)") + "2,a/a,2020-01-01,2025-03-04,2021-01-01,0.05,99\n",
            "no column for clean_price",
            {"column": {"clean_price": "price (close)"}},
            "clean_price",
            [99],
        ),
    ],
)
def test_a_doubt_stops_even_a_skipping_run_and_its_flag_settles_it(content, message, setting, name, values):
    assert message in refusal(content, skip_invalid=True)
    assert column(read(content, skip_invalid=True, **setting), name) == values


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("call,,90,0.5,0.05,0.2", "spot is empty"),
        ("call,100,#N/A,0.5,0.05,0.2", "strike '#N/A' isn't a number"),
        ("call,100,90,nan,0.05,0.2", "expiry 'nan' isn't a number"),
        ("call,1e999,90,0.5,0.05,0.2", "spot '1e999' is infinite"),
        ("call,0,90,0.5,0.05,0.2", "spot '0' isn't above 0"),
        ("call,100,90,0.5,0.05,-0.2", "volatility '-0.2' is negative"),
        ("call,100,90,0.5,0.05,25", "volatility '25' is too large to be a decimal"),
        ("call,100,90,0.5,500%,0.2", "rate '500%' is outside the range -1 to 2"),
        ("call,5%,90,0.5,0.05,0.2", "spot '5%' has a unit that spot can't have"),
        ("1,100,90,0.5,0.05,0.2", "type '1' isn't call or put"),
        ("call,100,90,40,-50%,0.2", "rate '-50%' times the expiry, '40', is under -10"),
        ("call,1,000.5,90,0.5,0.05,0.2", "it has 7 cells and the header has 6, so a value may need quotes"),
        ("call,100,90", "expiry is empty; rate is empty"),
    ],
)
def test_a_bad_row_is_named_by_line_column_and_value(row, message):
    content = f"Title\n\n{OPTIONS}{GOOD}\n{GOOD}{row}\n{GOOD}"
    assert f"line 7: {message}" in refusal(content)
    assert column(read(content, skip_invalid=True), "strike") == [90] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settlement": "2019-12-31"}, "settlement '2019-12-31' is before issue, '2020-01-01'"),
        ({"settlement": "2030-01-01"}, "settlement '2030-01-01' isn't before maturity"),
        ({"delivery": "2021-01-01"}, "delivery '2021-01-01' isn't after settlement"),
        ({"maturity": "9999-12-31"}, "isn't in the years 1900 to 2199"),
        ({"issue": "2020-02-30"}, "issue '2020-02-30' isn't a date"),
        ({"frequency": "1/2"}, "frequency '1/2' isn't 1, 2, 4, 12 or 0"),
        *(
            ({"day_count": name}, "isn't 30/360 (Bond Basis), act/act (ICMA), 30/360 US")
            for name in ("30E/360 ISDA", "Act/Act ISDA", "ACT/365L", "1")
        ),
    ],
)
def test_a_bad_repo_is_refused(change, message):
    row = {"issue": "2020-01-01", "maturity": "2030-01-01", "settlement": "2021-01-01", "delivery": "2021-06-01"}
    row |= {"coupon": "5%", "clean_price": "99%", "repo_rate": "25bp", "strike": "100"}
    row |= {"frequency": "2", "day_count": "30/360", **change}
    assert message in refusal(f"{','.join(row)}\n{','.join(row.values())}\n", "repo")


@pytest.mark.parametrize(
    ("header", "good", "row", "message"),
    [
        ("note", "", "call,1,250.50,90,0.5,0.05,0.2,", "line 4: it has 8 cells"),
        (
            "delta",
            "0.6",
            "call,100,90,0.5,0.2,0.6",
            "line 4: it has 6 cells and the header has 7, so one may be missing",
        ),
        ("note", "", OPTIONS.strip() + ",dividend", "line 4: type 'type' isn't call or put"),
        ("note", "", GOOD.strip() + ',"Big" Corp', "line 4: a quote opens"),
        ("note", "", GOOD.strip() + ',"stray\n' + GOOD.strip() + ',5"', "it takes in whole rows"),
    ],
)
def test_cells_never_shift_or_vanish_unseen(header, good, row, message):
    assert message in refusal(f"{OPTIONS.strip()},{header}\n" + f"{GOOD.strip()},{good}\n" * 2 + f"{row}\n")


def test_a_row_may_end_before_its_empty_notes():
    assert read(f"{OPTIONS.strip()},note\n{GOOD.strip()},hedge\n{GOOD}").rows == 2


def test_bad_rows_past_the_first_few_are_counted():
    message = refusal(OPTIONS + GOOD + "put,,1,1,0,0\n" * 1200)
    assert "1,200 bad rows of 1,201" in message
    assert "line 7: spot is empty\n  and 1,195 more" in message


@pytest.mark.parametrize("block", [40, 2**20])
def test_lines_and_conventions_carry_across_blocks(monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(book_module, "_MOST_KEPT_BYTES", 0)
    header, row = "type;S;K;T;r;vol;note\r\n", 'c;1.234;90;1;5%;20%;"two\r\nlines"\r\n'
    content = header + row * 9 + "\r\np;2,5;90;1;5%;20%;\r\n"
    assert column(read(content), "spot") == [1234] * 9 + [2.5]
    assert "line 22: strike (K) 'x' isn't a number" in refusal(content + "p;1;x;1;5%;20%;\r\n")


def test_the_notes_say_what_is_assumed_and_not_what_is_plain():
    assert read(OPTIONS.title() + GOOD, value={"dividend": 0}).notes == []
    assert read(OPTIONS.replace("spot", "S").replace("\n", ",id\n") + GOOD.replace("\n", ",x\n")).notes == [
        "Read spot from 'S'. Left unread: 'id'.",
        "It has no dividend, so that is 0.",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (OPTIONS, "no rows under it"),
        (OPTIONS + GOOD.replace("0.2", '"0.2') + GOOD * 3, "line 2: a quote opens a cell"),
        (OPTIONS + "x" * (2**20 + 1), "a line of over 1 MiB"),
        (bytes(range(256)), "isn't a table"),
        (b"PK\x03\x04 cut short", "is damaged"),
        (b"PAR1 cut short", "Can't read book.csv"),
        (b"\xd0\xcf\x11\xe0", "an old .xls"),
        (Path("absent.csv"), "No such file"),
        (Path(), "is a folder"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_file_that_cant_be_read_says_why(content, message):
    assert message in refusal(content)


def test_a_workbook_that_unpacks_too_large_is_refused_unread():
    pytest.importorskip("openpyxl")
    with zipfile.ZipFile("big.xlsx", "w") as archive:
        archive.writestr("xl/sheet.xml", b"")
        archive.filelist[0].file_size = 257 * 2**20
    assert "unpacks to 257 MiB, and the limit is 256 MiB" in refusal(Path("big.xlsx"))


def test_two_sheets_with_the_columns_need_a_choice():
    path = workbook(typed(clean_rows("black-scholes")))
    book = pytest.importorskip("openpyxl").load_workbook(path)
    book.copy_worksheet(book.active)["D2"] = 43
    book.active.delete_cols(8)
    book.save(path)
    assert "Pick one with --sheet" in refusal(path)
    assert column(read(path, sheet="sheet copy"), "spot")[0] == 43
