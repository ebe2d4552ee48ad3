import dataclasses
import gzip
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from finbench.benchmarks import HESTON_CALIBRATION
from finbench.records.reading import read_records
from made_up import row, saved
from support import ROOT


def test_the_pages_are_what_the_published_results_give():
    for path, text in runpy.run_path(str(ROOT / "tools/performance_page.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make performance-page`."


def test_a_benchmark_outside_the_suite_is_shown_once_it_has_a_published_record():
    pages, page = runpy.run_path(str(ROOT / "tools/performance_page.py"))["pages"], ROOT / "docs/performance.md"
    published = pages.__globals__["PUBLISHED"] = shutil.copytree(ROOT / "results/published", Path("published"))
    assert pages()[page] == page.read_text(encoding="utf-8")
    pages.__globals__["BENCHMARKS"]["newcomer"] = dataclasses.replace(HESTON_CALIBRATION, name="newcomer")

    def ran(seconds, size=4096):
        return row(seconds, name="heston-calibration", precision="fp64", size=size, fields={"benchmark": "newcomer"})

    path = saved(published / "h100", ran(2e-3), ran(1e-3, size=1000))
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert [line for line in pages()[page].splitlines() if line.startswith("| newcomer")] == [
        "| newcomer | fp32 |  |  |  |  |  |",
        "| newcomer | fp64 | 2.00 ms |  |  |  |  |",
        "| newcomer | fp64 | 2.05 M surfaces/s | 2.00 ms |",
        "| newcomer | fp64 | 1k | 1.00 ms |  | 1.00 M surfaces/s |",
    ]


def test_published_records_are_read_only_when_named():
    shutil.copytree(ROOT / "results/published", "results/published")
    mine = saved("results", row())
    assert [record.path for record in read_records(["results"])] == [mine]
    assert len(read_records(["results/published"])) > 2


def publish(script, *parts):
    """With a script in place of Python. Its last argument is the folder for records."""
    Path("python").write_text(f'#!/bin/bash\nrecords="${{@: -1}}"\n{script}\n')
    Path("python").chmod(0o755)
    code = subprocess.call(["env", "PYTHON=./python", "bash", ROOT / "tools/publish.sh", "folder", *parts])
    return code, {path.name: gzip.decompress(path.read_bytes()).strip() for path in Path("folder").iterdir()}


def test_a_part_replaces_its_own_records_and_only_once_it_has_passed():
    publish('echo old | tee "$records/a.json" "$records/b.json" "$records/b.csv"', "large", "sweep")
    kept = {"sweep-1.json.gz": b"old", "sweep-2.json.gz": b"old", "large-1.json.gz": b"new"}
    assert publish('echo new > "$records/c.json"', "large") == (0, kept)
    assert publish('echo wrong > "$records/d.json"; exit 1', "sweep") == (1, kept)


def test_the_profiles_are_of_the_kernels_that_were_timed():
    """Without the features that the GPU earns, libor's takes 2.6 times as long."""
    h100, ratios = runpy.run_path(str(ROOT / "tools/performance_page.py"))["Machine"]("h100"), {}
    for profile in (each for each in h100.rows("profile") if not each["kernel"]):
        work = profile["benchmark"], "cuda", profile["precision"], int(profile["size"])
        ratios[work] = float(profile["nanoseconds"]) / 1e9 / h100.runs(*work)[0].kernel_median_s
    assert len(ratios) >= 10
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), rel=0.05)
