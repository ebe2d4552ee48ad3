import hashlib
import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import finbench
from saved_forms import EXAMPLES, clean_rows
from support import cli, rows_of, simulated

KNOWN_PRICE = 5.097547717726159
BAD_ROW = "=HYPERLINK(1),x,put,abc,1,1,0,0,0.2\n"


@pytest.fixture
def book():
    return Path(shutil.copy(EXAMPLES["black-scholes"], "book.csv"))


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def test_the_output_keeps_the_users_rows_and_marks_the_skipped(book):
    book.write_text(book.read_text(encoding="utf-8").replace("name", "Price") + BAD_ROW, encoding="utf-8")
    result = cli("price black-scholes book.csv --backend numpy --skip-invalid --output -")
    *good, bad = rows_of(result.stdout)
    assert result.returncode == 0
    assert [list(row.values())[:9] for row in good] == clean_rows("black-scholes")[1:]
    assert float(good[0]["finbench_price"]) == pytest.approx(KNOWN_PRICE, abs=1e-13)
    assert (bad["id"], bad["finbench_price"]) == ("'=HYPERLINK(1)", "")
    assert (good[0]["invalid_reason"], bad["invalid_reason"]) == ("", "spot 'abc' isn't a number")


@pytest.mark.parametrize(
    ("rows", "flags", "checked"), [(10_000, "", "all"), (10_001, "", "2,0"), (10_001, "--validate full", "all")]
)
def test_a_long_book_is_sampled_unless_all_is_asked_for(rows, flags, checked):
    Path("long.csv").write_text("type,spot,strike,expiry,rate,volatility\n" + "call,42,40,1,0.04,0.35\n" * rows)
    assert f"and checked {checked}" in cli(f"price black-scholes long.csv -o out.csv --backend numpy {flags}").words


def test_parquet_from_csv_has_typed_inputs_and_untouched_ids(book):
    assert cli("price greeks book.csv --backend numpy --output out/priced.parquet").returncode == 0
    table = parquet.read_table("out/priced.parquet")
    assert (table["id"][0].as_py(), table["spot"].type) == ("00017", pa.float64())
    assert table.column_names[9:] == ["price", "delta", "gamma", "vega", "theta", "rho"]


def test_a_bad_row_is_refused_before_a_device_is_looked_for(book):
    append(book, BAD_ROW)
    Path("out.csv").write_text("earlier")
    result = cli("price black-scholes book.csv --platform nosuch --output out.csv --force")
    assert (result.returncode, Path("out.csv").read_text()) == (2, "earlier")
    assert "line 7: spot 'abc' isn't a number" in result.words


def test_the_input_is_never_replaced_even_through_a_link(book):
    os.link(book, "other.csv")
    result = cli("price black-scholes book.csv --output other.csv")
    assert result.returncode == 2
    assert "is the input file" in result.words
    with pytest.raises(finbench.InputError, match="is the input file"):
        finbench.run("black-scholes", input=book, output="./book.csv")


def test_a_wrong_answer_names_its_line_and_leaves_no_output(book):
    append(book, "1,x,put,1,1,1,0,0,0.2\n" * 2000)
    machine = simulated("pocl-then-amd", "--fault", "corrupt")
    result = cli("price black-scholes book.csv --platform amd --output out.csv", before=machine)
    assert result.returncode == 1
    assert "The worst is line " in result.words
    assert [path.name for path in Path().iterdir()] == ["book.csv"]


@pytest.mark.slow
def test_a_gpu_without_fp64_is_passed_over_unless_it_is_named(book):
    machine = simulated("small-intel-gpu")
    assert "Device numba" in cli("price black-scholes book.csv", before=machine).words
    named = cli("price black-scholes book.csv --platform intel", before=machine)
    assert (named.returncode, named.stdout) == (3, "")
    assert "has no fp64" in named.words


@pytest.mark.parametrize("size", [3, 12])
def test_a_run_cuts_or_repeats_the_book_and_records_its_hash(book, size):
    run = finbench.run(
        "black-scholes", input=book.absolute(), size=size, backend="numpy", output="out.csv", results="r"
    )
    rows, strikes = rows_of(Path("out.csv").read_text()), ["40", "100", "4400", "100", "5000"]
    assert [row["strike"] for row in rows] == (strikes * 3)[:size]
    assert float(rows[0]["price"]) == pytest.approx(KNOWN_PRICE, abs=1e-13)
    digest = hashlib.sha256(book.read_bytes()).hexdigest()
    recorded = json.loads(run.record.read_text())["benchmarks"][0]["extra_info"]
    assert recorded["input"] == {"name": "book.csv", "sha256": digest, "rows": 5, "skipped_rows": 0}


def test_different_books_are_different_workloads(book):
    first = finbench.run("black-scholes", input=book, backend="numpy").cases[0]
    append(book, BAD_ROW)
    same = finbench.run("black-scholes", input=book, backend="numpy", skip_invalid=True).cases[0]
    append(book, BAD_ROW.replace("abc", "1"))
    other = finbench.run("black-scholes", input=book, backend="numpy", skip_invalid=True).cases[0]
    assert (first.size, same.size, other.size) == (5, 5, 6)
    assert first.params == same.params != other.params


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        ("monte-carlo", {}, "takes no rows"),
        ("black-scholes,greeks", {}, "for one benchmark"),
        ("greeks", {"params": {"dataset": "market"}}, "dataset can't be set"),
        ("greeks", {"size": "2M", "output": "out.xlsx"}, "holds 1,048,575 rows"),
        ("greeks", {"input": None, "skip_invalid": True}, "needs --input"),
    ],
)
def test_a_run_refuses_what_doesnt_go_with_a_file(book, names, settings, message):
    with pytest.raises(finbench.InputError, match=message):
        finbench.run(names, **{"input": book, **settings})


def test_decimal_commas_become_points_so_that_the_output_reads_back_the_same():
    Path("book.csv").write_text("type;S;K;T;r;vol;note\ncall;5.100;5.000;1;4,5%;20%;1,5\n")
    (row,) = rows_of(cli("price black-scholes book.csv --backend numpy").stdout)
    assert list(row.values())[:7] == ["call", "5100", "5000", "1", "4.5%", "20%", "1,5"]


def test_python_warns_of_what_it_assumed_about_a_file():
    Path("book.csv").write_text("type,S,strike_price,T,r,vol\ncall,5100,5000,3,0.04,0.2\n")
    with pytest.warns(UserWarning, match="book.csv") as caught:
        finbench.price("black-scholes", "book.csv", backend="numpy")
    assert ["spot from 'S'" in str(caught[0].message), "no dividend" in str(caught[-1].message)] == [True, True]
    assert caught[0].filename == __file__
