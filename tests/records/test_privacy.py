"""No path, name or value from a book reaches a record, or a report of an older one."""

import json
from pathlib import Path

import pytest

import finbench
from finbench.jobs.case import Case, Outcome
from finbench.jobs.mpi.outcomes import not_passed
from finbench.jobs.mpi.plan import Placement
from finbench.jobs.run.rows import make_row
from finbench.records import privacy
from finbench.records.reading import read_records
from finbench.reporting.report import write_report
from finbench.reporting.study import make_study
from made_up import GPU, row, saved, undrawn, with_info
from support import cli, problem

BOOK = "type,spot,strike,expiry,rate,dividend,volatility\ncall,190.25,187.75,1,0.03,0,0.2\n"
WRONG_PLUGIN = """
from finbench.spec import ArrayFunction

def make(*_):
    return lambda spot, **others: {"price": spot * 0}

WRONG = ArrayFunction(of="black-scholes", name="wrong", make=make, languages=("numpy",))
"""


@pytest.fixture(autouse=True)
def _as_ann_on_desk7(monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "annlee")
    monkeypatch.setattr("platform.node", lambda: "desk7.example.com")


def all_text(folder):
    return "".join(path.read_text(encoding="utf-8") for path in Path(folder).iterdir() if path.is_file())


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ('"/home/bob/.cache/pocl/tmp.cl", line 3: a / b + c/d', '"tmp.cl", line 3: a / b + c/d'),
        ("C:\\Users\\Bob Ray\\Client X\\k.cl(3): error", "k.cl(3): error"),
        ("No such file: 'C:\\\\Users\\\\bob\\\\k.cl'", "No such file: 'k.cl'"),
        ("can't open /srv/Acme Fund/k.h or /opt/x/l.h", "can't open k.h or l.h"),
        ("in clients/acme/k.cl and ../acme/inc", "in k.cl and inc"),
        ("\\\\filer\\share\\k.cl", "k.cl"),
        ("can't write to /home/bob", "can't write to ~"),
        ("lock /tmp/torchinductor_annlee is held", "lock torchinductor_... is held"),
        ("annlee@desk7.example.com, or desk7", "...@..., or ..."),
        ("no route to 10.1.2.3:80 or tcp://node9:1", "no route to ...:80 or ..."),
        ("driver 580.178.04 gives 1/2.5 options/s // here", "driver 580.178.04 gives 1/2.5 options/s // here"),
    ],
)
def test_a_message_loses_its_folders_and_names(text, public):
    assert (privacy.public_text(text), privacy.public_text(public)) == (public, public)


@pytest.mark.parametrize(
    ("line", "public"),
    [
        ("rerun /home/bob/r.json --allow-code", "rerun r.json --allow-code"),
        ("rerun --allow-code clients/acme/", "rerun --allow-code acme"),
        ("rerun /home/bob", "rerun ~"),
        ("run --Results /scratch/annlee --csv=C:\\Users\\bob\\all.csv", "run --Results ... --csv=all.csv"),
        ("run --label a/b --csv - --set steps=5", "run --label a/b --csv - --set steps=5"),
        ("run --value strike=187.75 --VALUE=day_count=30/360", "run --value strike=... --VALUE=day_count=..."),
        ("run --sheet Acme --valuation-date 5/1/2026", "run --sheet ... --valuation-date ..."),
        ("run --column spot=Acme --column rate=", "run --column spot=... --column rate="),
        ("run --build-options -I/srv/acme/inc", "run --build-options -I.../inc"),
        ("run --build-options=--include-path=acme/inc", "run --build-options=--include-path=.../inc"),
        ("run --build-options -DDIR=/srv/acme/x", "run --build-options -DDIR=.../x"),
        ("run --build-options -DHALF=1/2.0", "run --build-options -DHALF=1/2.0"),
    ],
)
def test_a_command_loses_every_path_and_every_value_from_a_book(line, public):
    for words in (line, public):
        assert privacy.public_command(["finbench", *words.split()]) == ["finbench", *public.split()]


def test_a_variable_keeps_its_value_only_if_it_is_known_to_change_the_code_or_the_device(monkeypatch):
    variables = {
        "JAX_COORDINATOR_ADDRESS": ("head3.corp:1234", "..."),
        "TORCHINDUCTOR_CACHE_DIR": ("/tmp/torchinductor_bob", "..."),
        "CUDA_OWNER": ("4711", "..."),
        "CUDA_VISIBLE_DEVICES": ("0,1", "0,1"),
        "NUMBA_LOOP_VECTORIZE": ("0", "0"),
        "XLA_FLAGS": ("--xla_dump_to=/srv/bob/dumps --xla_cpu_x=1", "--xla_dump_to=.../dumps --xla_cpu_x=1"),
    }
    for name, (value, _) in variables.items():
        monkeypatch.setenv(name, value)
    details = {"compiler_settings": ["CUPY_NVCC=bobs-nvcc"], "limits_error": "No answer from head3"}
    record = saved("runs", with_info(row(status="error", fields={"reason": "head3.corp:1234 refused"}), **details))
    stored = json.loads(record.read_text())["machine_info"]["environment"]
    assert {name: stored[name] for name in variables} == {name: kept for name, (_, kept) in variables.items()}
    assert [word for word in ("head3", "bob") if word in all_text("runs")] == []


def test_a_wrong_row_of_a_book_is_shown_and_only_its_number_is_stored():
    Path("book.csv").write_text(BOOK)
    Path("wrong.py").write_text(WRONG_PLUGIN)
    settings = {"backend": "numpy", "plugins": "wrong.py", "implementation": "wrong"}
    (case,) = finbench.run("black-scholes", input="book.csv", results="runs", csv="runs/all.csv", **settings).cases
    assert "spot 190.25, strike 187.75" in case.reason
    # The kernel gave 0, so its error is the row's price.
    price = f"{case.max_abs_error}"[:7]
    assert [secret for secret in ("190.25", "187.75", price) if secret in all_text("runs")] == []
    assert read_records(["runs"])[0].cases[0].reason == "1 of 1 checked is wrong. The worst is item 0."


@pytest.mark.slow
def test_the_terminal_shows_the_wrong_row():
    Path("book.csv").write_text(BOOK)
    Path("wrong.py").write_text(WRONG_PLUGIN)
    result = cli("run black-scholes --backend numpy --plugin wrong.py --implementation wrong --input book.csv --csv -")
    assert ("187.75" in result.stderr, "187.75" in result.stdout + all_text("results")) == (True, False)


def test_a_ranks_wrong_row_is_shown_and_not_stored():
    failure = Outcome("failed", "Item 3 is wrong.", private_reason="Item 3 (strike 187.75) is wrong.")
    outcome = not_passed({0: failure}, [Placement(0, 0, GPU, None, None)], problem("black-scholes"))
    case = make_row("run", "", Case(problem("black-scholes"), GPU), outcome)
    case = with_info(case, input={"name": "book.csv"})
    assert "187.75" in case.reason
    assert privacy.public_case(case).reason == "On rank 0 (cuda:0 of node 0): Item 3 is wrong."


def test_a_books_numbers_are_kept_out_of_an_errors_text_and_of_estimates():
    details = {"input": {"name": "book.csv"}, "estimates": {"total": {"value": 187.75}}}
    crash = "On H100 (cuda:0): ValueError: bad row [187.75, -1.9e+02, 2031-05-15]"
    saved(
        "runs",
        with_info(row(status="error", fields={"reason": crash}), **details),
        with_info(row(fields={"estimate": 187.75}), **details),
    )
    assert "On H100 (cuda:0): ValueError: bad row [#, #, #]" in all_text("runs")
    assert "187.75" not in all_text("runs")


def test_a_report_prints_nothing_private_from_an_older_record(monkeypatch):
    undrawn(monkeypatch)
    path = saved("runs", row(), row(status="failed", size=7))
    content = json.loads(path.read_text())
    content["machine_info"]["command"] = ["finbench", "rerun", "/home/bob/r.json", "--value", "strike=187.75"]
    content["benchmarks"][0]["extra_info"]["compiler_settings"] = ["CUPY_NVCC=bobs-nvcc"]
    content["untimed"][0]["extra_info"] |= {
        "input": {"name": "book.csv"},
        "reason": "1 of 7 checked is wrong. The worst is item 3 (type put, strike 187.75): price is 0.0, expected 19.4",
    }
    path.write_text(json.dumps(content))
    write_report(make_study(read_records(["runs"])), Path("out"))
    assert "finbench rerun r.json --value strike=..." in Path("out/report.md").read_text(encoding="utf-8")
    assert "The worst is item 3." in Path("out/results.csv").read_text(encoding="utf-8")
    Path("out/index.html").unlink()
    assert [secret for secret in ("bob", "187.75", "type put", "19.4") if secret in all_text("out")] == []
