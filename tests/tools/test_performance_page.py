import gzip
import runpy
import subprocess
from pathlib import Path

from support import ROOT


def test_the_pages_are_what_the_published_results_give():
    for path, text in runpy.run_path(str(ROOT / "tools/performance_page.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make performance-page`."


def publish(script, *parts):
    """With a script in place of Python. Its last argument is the folder for records."""
    Path("python").write_text(f'#!/bin/bash\nrecords="${{@: -1}}"\n{script}\n')
    Path("python").chmod(0o755)
    code = subprocess.call(["env", "PYTHON=./python", "bash", ROOT / "tools/publish.sh", "folder", *parts])
    return code, {path.name: gzip.decompress(path.read_bytes()).strip() for path in Path("folder").iterdir()}


def test_a_part_replaces_its_own_records_and_only_once_it_has_passed():
    publish('echo old | tee "$records/a.json" "$records/b.json" "$records/b.csv"', "energy", "sweep")
    kept = {"sweep-1.json.gz": b"old", "sweep-2.json.gz": b"old", "energy-1.json.gz": b"new"}
    assert publish('echo new > "$records/c.json"', "energy") == (0, kept)
    assert publish('echo wrong > "$records/d.json"; exit 1', "sweep") == (1, kept)
