"""Writing a study out: one CSV, tables in LaTeX and Markdown, figures, and a page that holds them all."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from finbench.records.csv_file import HEADER, csv_row
from finbench.reporting import escaping, figures, methods
from finbench.reporting.report_folder import ReportFolder
from finbench.reporting.sections import sections
from finbench.reporting.study import Study
from finbench.tables.files import check_writable, write_error

_TEMPLATES = ("index.html", "report.md", "report.tex", "tables.tex", "figures.tex", "methods.tex")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("finbench.reporting"),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Braces belong to LaTeX.
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
    )
    environment.filters |= {"tex": escaping.latex, "md": escaping.markdown, "line": escaping.one_line}
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment


def _files(study: Study, only: Sequence[str]) -> dict[str, bytes]:
    parts = sections(study, only)
    csv = (HEADER + "".join(csv_row(case) for record in study.records for case in record.cases)).encode()
    content = {"sections": parts, "csv": csv}
    words = {"methods": methods.methods_paragraph(study), "commands": methods.commands(study)}
    environment = _environment()
    files = {
        name: environment.get_template(f"{name}.j2").render(content | words).encode(errors="replace")
        for name in _TEMPLATES
    }
    for picture in (picture for section in parts for picture in section.pictures):
        files |= {f"figures/{picture.name}.pdf": picture.pdf, f"figures/{picture.name}.png": picture.png}
    return {"results.csv": csv, **files}


def write_report(study: Study, folder: Path, only: Sequence[str] = (), force: bool = False) -> list[str]:
    """Write the report, and return a note for each kind of figure that the records couldn't give."""
    check_writable(folder / "index.html", shown=folder)
    try:
        destination = ReportFolder(folder, force)
        # The figures' names are known only once they are drawn, which is slow.
        destination.check(["results.csv", *_TEMPLATES])
        files = _files(study, only)
        destination.write(files)
    except OSError as error:
        raise write_error(folder, error) from error
    return [
        f"No {kind} figure: it needs {need}."
        for kind, need in figures.NEEDS.items()
        if not any(name.startswith(f"figures/{kind}-") for name in files)
        and (kind != "scaling" or any(point.case.scaling for point in study.points))
    ]
