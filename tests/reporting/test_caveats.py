import json
from pathlib import Path

import pytest

from finbench.records.reading import read_records
from finbench.reporting.caveats import record_caveats
from made_up import row, saved, with_info
from support import TESTS, cli


def saved_with(*cases, **machine):
    path = saved("runs", *cases)
    content = json.loads(path.read_text())
    content["machine_info"] |= machine
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("line", ["compare runs runs", "report runs --out out"])
def test_a_short_run_and_a_busy_machine_are_each_said_once_and_are_no_failure(line):
    busy = with_info(row(), busy=True)
    path = saved_with(busy, busy, row(), planned_cases=8, cut_short=True)
    result = cli(line)
    assert result.returncode == 0
    # A report says so on its first screen, and in the methods, which a paper may take alone.
    pages = (page.read_text(encoding="utf-8") for page in Path().glob("out/report.md"))
    texts = [result.words, *(part for page in pages for part in page.split("## Methods"))]
    for text in texts:
        assert text.count(f"One run was cut short, so cases may be missing: {path.name} (3 of 8 cases).") == 1
        assert text.count("busy with other work during 2 of 3 timed cases, on Big GPU.") == 1


def test_many_short_runs_share_one_sentence():
    for _ in range(8):
        saved_with(row(), planned_cases=2, cut_short=False)
    (sentence,) = record_caveats(read_records(["runs"]))
    assert sentence.startswith("8 runs were cut short")
    assert sentence.endswith("(1 of 2 cases); and 2 more.")


def test_whole_and_older_records_have_no_caveat():
    saved_with(row(), planned_cases=1, cut_short=False)
    assert list(record_caveats(read_records(["runs", str(TESTS / "released/records")]))) == []
