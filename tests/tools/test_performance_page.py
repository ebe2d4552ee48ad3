import dataclasses
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from finbench.benchmarks import BUILT_IN, HESTON_CALIBRATION
from finbench.records.reading import read_records
from finbench.records.suite import newest_suite
from made_up import row, saved
from support import ROOT


def test_the_pages_are_what_the_published_results_give():
    for path, text in runpy.run_path(str(ROOT / "tools/performance_page.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make performance-page`."


def test_a_benchmark_outside_the_suite_is_shown_once_it_has_a_published_record():
    script, page = runpy.run_path(str(ROOT / "tools/performance_page.py")), ROOT / "docs/performance.md"
    script["BENCHMARKS"]["newcomer"] = dataclasses.replace(HESTON_CALIBRATION, name="newcomer")
    published = shutil.copytree(ROOT / "results/published", Path("published"))
    assert script["pages"](published)[page] == page.read_text(encoding="utf-8")

    def ran(seconds, name="newcomer", size=4096):
        return row(seconds, name="heston-calibration", precision="fp64", size=size, fields={"benchmark": name})

    saved(published / "h100", ran(2e-3), ran(1e-3, size=1000), ran(2e-3, "heston-calibration"))
    saved(published / "h200", ran(3e-3))
    pages = script["pages"](published)
    assert [line for line in pages[page].splitlines() if line.startswith("| newcomer")] == [
        "| newcomer | fp32 |  |  |  |  |  |  |  |",
        "| newcomer | fp64 | 2.00 ms |  | 3.00 ms |  |  |  |  |",
        "| newcomer | fp64 | 2.05 M surfaces/s | 2.00 ms |  |",
        "| newcomer | fp64 | 1k | 1.00 ms |  | 1.00 M surfaces/s |",
    ]
    assert pages[page].index("| cva |") < pages[page].index("The score doesn't count") < pages[page].index("| newcomer")
    assert "| [heston-calibration](docs/workloads/heston-calibration.md) |" in pages[ROOT / "README.md"]


def test_publishing_measures_the_benchmarks_that_the_scores_record_lacks():
    Path("python").write_text(f'#!/bin/sh\n[ "$1" = -m ] && echo "$@" || exec "{sys.executable}" "$@"\n')
    Path("python").chmod(0o755)
    command = ["env", "PYTHON=./python", "bash", ROOT / "tools/publish.sh", "folder", "outside-gpu"]
    names = " ".join(each.name for each in BUILT_IN if each.name not in newest_suite().cases)
    assert subprocess.check_output(command, text=True).startswith(f"-m finbench run {names} --backend all")


def test_published_records_are_read_only_when_named():
    shutil.copytree(ROOT / "results/published", "results/published")
    mine = saved("results", row())
    assert [record.path for record in read_records(["results"])] == [mine]
    assert len(read_records(["results/published"])) > 2
