import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from finbench.errors import InputError
from finbench.records.reading import read_records
from finbench.reporting import methods, study_tables, summary_tables
from finbench.reporting.report import write_report
from finbench.reporting.study import make_study
from made_up import CPU, GPU, row, saved
from support import cli, gpu, missing

NASTY = "=1+1 <script>x</script> $\\input{/no}$ 50% a_b|c #&~^ [x](y) --O3 größe 速"


def study_of(*cases, baseline=None):
    saved("runs", *cases)
    return make_study(read_records(["runs"]), baseline)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    odd = gpu("opencl:0:0", NASTY)
    cases = [
        row(time * size, device, "monte-carlo", label=NASTY, size=size, precision=precision, fields=estimate)
        for device, time in ((odd, 1e-9), (CPU, 1e-7))
        for precision in ("fp32", "fp64")
        for size, estimate in ((size, {"estimate": 8.1, "standard_error": size**-0.5}) for size in (1000, 10**4, 10**6))
    ]
    saved(
        folder / "runs", *cases, row(status="failed", fields={"reason": NASTY}), command=["finbench", "--label", NASTY]
    )
    assert cli("report", folder / "runs", "--out", folder / "out").returncode == 0
    return folder / "out"


def test_each_figure_comes_as_pdf_and_png(report):
    kinds = ("throughput", "error")
    names = ["summary", "summary-2", *(f"{kind}-monte-carlo" for kind in kinds)]
    assert {path.name for path in (report / "figures").iterdir()} == {
        f"{name}.{suffix}" for name in names for suffix in ("pdf", "png")
    }


def test_the_page_stands_alone_and_keeps_text_as_text(report):
    page = Page(report / "index.html")
    assert page.tags.count("img") == 4
    assert "script" not in page.tags
    assert NASTY in page.text
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_the_markdown_keeps_text_as_text(report):
    from markdown_it import MarkdownIt

    Path("page.html").write_text(
        MarkdownIt().enable("table").render((report / "report.md").read_text("utf-8")), "utf-8"
    )
    page = Page("page.html")
    assert not {"script", "a", "em"} & set(page.tags)
    assert f"{NASTY}, OpenCL" in page.text


def test_the_csv_loads_in_pandas_with_no_options(report):
    table = pd.read_csv(report / "results.csv")
    assert (len(table), table["kernel_median_s"].dtype, table["label"][0]) == (13, float, f"'{NASTY}")


def test_the_latex_compiles(report):
    if not shutil.which("pdflatex"):
        missing("no pdflatex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report"]
    result = subprocess.run(command, cwd=report, capture_output=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout

    Path(report, "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx,tabularx}"
        r"\begin{document}\input{tables}\input{figures}\end{document}"
    )
    assert subprocess.run([*command[:-1], "paper"], cwd=report, capture_output=True, check=False).returncode == 0
    for document in ("report", "paper"):
        labels = re.findall(r"newlabel\{((?:tab|fig):.*?)\}", (report / f"{document}.aux").read_text("latin-1"))
        assert len(labels) == len(set(labels)) > 10
        assert {"tab:scores", "tab:overview", "tab:monte-carlo", "tab:machines", "fig:summary"} < set(labels)


def test_a_speed_up_is_over_numba_on_the_most_threads_and_says_so():
    study = study_of(row(1e-3, transfers=4e-3), row(0.1, CPU), row(0.7, CPU, fields={"threads": 1}))
    table = study_tables.result_table(study, "black-scholes")
    first = dict(zip(table.header, table.rows[0], strict=True))
    assert (first["Device"], first["Speed-up"], first["With transfers"]) == ("Big GPU, CUDA", "100", "20")
    assert "over Some CPU, Numba, 8 threads," in table.caption


def test_another_baseline_can_be_named():
    study = study_of(row(1e-3), row(0.1, CPU), baseline="cuda")
    assert [point.speed_ups[0].value for point in study.points] == pytest.approx([1, 0.01])
    assert cli("report runs --out out --baseline opencl").returncode == 2


@pytest.mark.parametrize(
    ("baseline", "series"),
    [
        ("big gpu", "Big GPU, CUDA"),
        ("opencl:0:0", "Big GPU, OpenCL"),
        ("Big GPU, OpenCL", "Big GPU, OpenCL"),
        ("small", "Small GPU, CUDA"),
    ],
)
def test_the_baseline_may_be_a_device(baseline, series):
    cases = row(), row(device=gpu("opencl:0:0", "Big GPU")), row(device=gpu("cuda:1", "Small GPU")), row(device=CPU)
    assert {point.baseline.series for point in study_of(*cases, baseline=baseline).points} == {series}
    with pytest.raises(InputError, match=r"could be any of these.*Small GPU"):
        make_study(read_records(["runs"]), "gpu")


def test_each_machine_is_measured_against_its_own_cpu():
    other = saved("runs", row(2e-3, gpu("cuda:0", "Far GPU")), row(0.5, CPU))
    other.write_text(other.read_text().replace('"brand_raw": "', '"brand_raw": "Far '))
    study = study_of(row(1e-3), row(0.1, CPU))
    speed_ups = {point.series: point.speed_ups[0].value for point in study.points if point.case.backend == "cuda"}
    assert speed_ups == pytest.approx({"Big GPU, CUDA": 100, "Far GPU, CUDA": 250})
    assert study_tables.result_table(study, "black-scholes").caption.count("Some CPU") == 2


def test_repeats_pool_and_labels_stay_apart():
    study = study_of(row(1.0, label="a"), row(4.0, label="a"), row(3.0, label="b"))
    assert {p.series: p.time.value for p in study.points} == pytest.approx(
        {"Big GPU, CUDA, a": 2, "Big GPU, CUDA, b": 3}
    )


def test_a_label_cuts_no_curve_and_makes_no_device_unless_it_repeats_the_same_measurements():
    sweep = [row(label="sweep", size=size) for size in (10, 100, 1000)]
    study = study_of(
        row(),
        row(name="bonds"),
        *sweep,
        row(2e-3, label="energy", fields={"energy_j_per_item": 1e-9}),
        *(row(size=size) for size in (10**4, 10**5)),
    )
    curve = [
        point.case.size
        for point in study.points
        if (point.series, point.case.benchmark) == ("Big GPU, CUDA", "black-scholes")
    ]
    assert ({row.setup for row in study.rows}, sorted(curve)) == ({"Big GPU, CUDA"}, [10, 100, 1000, 10**4, 10**5])
    assert [(p.series, p.time.value) for p in study.points if p.rows[0].is_aside] == [
        ("Big GPU, CUDA, energy", 2e-3),
        ("Big GPU, CUDA, sweep", 1e-3),
    ]


def test_runs_of_different_kernels_are_never_pooled():
    study = study_of(
        *(
            row(name=name, fields={"kernel_hash": text})
            for name, text in (("greeks", "a"), ("greeks", "b"), ("repo", "c"))
        )
    )
    assert [point.series for point in study.points] == [
        "Big GPU, CUDA",
        "Big GPU, CUDA, kernel a",
        "Big GPU, CUDA, kernel b",
    ]


def test_a_case_that_did_not_pass_is_listed_and_never_drawn():
    study = study_of(row(status="failed"), row(status="skipped", device=CPU))
    write_report(study, Path("out"))
    page = Page("out/index.html")
    assert (study.points, page.tags.count("img"), page.text.count("It went wrong.")) == ([], 0, 2)


def test_the_methods_and_commands_come_from_the_records():
    study = study_of(row(size=4000, seed=3))
    text = methods.methods_paragraph(study)
    assert "CUDA (Platform driver 1)" in summary_tables.machines_table(study).rows[0]
    assert summary_tables.tolerances_table(study).rows == [("black-scholes", "fp32", "1e-06 × scale")]
    for part in (
        "Big GPU through CUDA",
        "median of 11 samples",
        "of 25% or more",
        "20% of its",
    ):
        assert part in text
    assert methods.commands(study) == [
        f"finbench run black-scholes --device {GPU.id} --precision fp32 --size 4k --seed 3 --set dataset=market"
    ]


def test_a_report_replaces_only_an_earlier_report():
    Path("mine").mkdir()
    Path("mine/results.csv").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        write_report(study_of(row(status="failed")), Path("mine"))
    assert [path.read_text() for path in Path("mine").iterdir()] == ["mine"]

    write_report(study_of(row(name="bonds"), row(name="greeks")), Path("out"))
    Path("out/figures/mine.png").touch()
    Path("out/figures/suite.pdf").write_text("redrawn")
    shutil.rmtree("runs")
    write_report(study_of(row(status="failed")), Path("out"))
    assert sorted(path.name for path in Path("out/figures").iterdir()) == ["mine.png", "suite.pdf"]


def test_a_report_that_was_edited_is_replaced_only_by_force():
    study = study_of(row(status="failed"))
    write_report(study, Path("out"))
    Path("out/methods.tex").write_text("My own words.")
    with pytest.raises(InputError, match=r"methods\.tex isn't as an earlier report left it"):
        write_report(study, Path("out"))
    assert Path("out/methods.tex").read_text() == "My own words."
    assert cli("report runs --out out --force").returncode == 0
    assert "No case in these records passed" in Path("out/methods.tex").read_text()


def test_the_methods_say_which_drift_was_assumed():
    text = methods.methods_paragraph(study_of(row(), row(device=CPU)))
    assert "of 1% on a quiet discrete GPU and 13% on a CPU" in text
