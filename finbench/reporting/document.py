"""Sections of tables and pictures, written out as a web page, Markdown and LaTeX."""

import base64
import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import jinja2

from finbench.reporting import escaping
from finbench.reporting.drawing import Picture
from finbench.reporting.report_folder import ReportFolder
from finbench.reporting.table import ReportTable
from finbench.tables.files import check_writable, write_error


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    tables: Sequence[ReportTable] = ()
    pictures: Sequence[Picture] = ()
    # Paragraphs that come before all those, and after.
    lead: Sequence[str] = ()
    notes: Sequence[str] = ()
    commands: Sequence[str] = ()
    # The tables, cut to fit a printed page.
    pages: Sequence[ReportTable] = ()


Named = TypeVar("Named", Section, ReportTable, Picture)


def tidied(sections: Iterable[Section]) -> list[Section]:
    """Without empty tables and sections, and with names that are unique and fit for a file, a link or a LaTeX label."""
    taken = Counter[tuple[str, str]]()

    def named(kind: str, part: Named) -> Named:
        name = stem = re.sub("[^a-z0-9]+", "-", part.name.lower())[:80].strip("-") or "unnamed"
        while taken[kind, name]:
            taken[kind, stem] += 1
            name = f"{stem}-{taken[kind, stem]}"
        taken[kind, name] += 1
        return dataclasses.replace(part, name=name)

    found = []
    for section in sections:
        tables = [table for table in section.tables if table.rows]
        if tables or section.pictures or section.lead or section.notes:
            found.append(
                dataclasses.replace(
                    named("section", section),
                    tables=[named("table", table) for table in tables],
                    pages=[named("page", page) for table in tables for page in table.pages()],
                    pictures=[named("picture", picture) for picture in section.pictures],
                )
            )
    return found


def from_template(name: str, title: str, sections: Sequence[Section], csv: tuple[str, bytes] = ("", b"")) -> bytes:
    """`csv` is the name and content of a file that the web page offers."""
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
    text = environment.get_template(f"{name}.j2").render(title=title, sections=sections, csv=csv)
    return text.encode(errors="replace")


def write_document(
    folder: Path,
    title: str,
    templates: Sequence[str],
    csv: tuple[str, bytes],
    make: Callable[[], Sequence[Section]],
    force: bool,
) -> None:
    """Write a file from each template, the CSV and the figures. The folder is checked before the slow `make`."""
    check_writable(folder / "index.html", shown=folder)
    try:
        destination = ReportFolder(folder, force)
        destination.check([csv[0], *templates])
        sections = make()
        files = dict([csv, *((name, from_template(name, title, sections, csv)) for name in templates)])
        for picture in (picture for section in sections for picture in section.pictures):
            files |= {f"figures/{picture.name}.pdf": picture.pdf, f"figures/{picture.name}.png": picture.png}
        destination.write(files)
    except OSError as error:
        raise write_error(folder, error) from error
