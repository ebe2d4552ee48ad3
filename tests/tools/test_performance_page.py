import runpy
import shutil

from finbench.records.reading import read_records
from made_up import row, saved
from support import ROOT


def test_the_pages_are_what_the_published_results_give():
    for path, text in runpy.run_path(str(ROOT / "tools/performance_page.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make performance-page`."


def test_published_records_are_read_only_when_named():
    shutil.copytree(ROOT / "results/published", "results/published")
    mine = saved("results", row())
    assert [record.path for record in read_records(["results"])] == [mine]
    assert len(read_records(["results/published"])) > 2
