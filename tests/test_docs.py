"""The manual's links, and its whole example of a plugin."""

import re
from pathlib import Path

import pytest

import finbench
from support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "results/published/README.md"]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_example_of_a_plugin_passes(text_device):
    page = (ROOT / "docs/adding-a-benchmark.md").read_text(encoding="utf-8")
    Path("forward.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    run = finbench.run(
        "forward", plugins="forward.py", device=text_device.id, precision=text_device.precisions, size=9001
    )
    assert {(case.status, case.checked) for case in run.cases} == {("passed", 9001)}
