"""A report's sections, in order: the answer first, and then each benchmark."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from finbench.records.comparison import grouped
from finbench.reporting import figures, study_tables, summary_tables
from finbench.reporting.drawing import Picture
from finbench.reporting.study import Study
from finbench.reporting.study_tables import ReportTable


@dataclass(frozen=True)
class Section:
    # Each section, table and picture has a name that is fit for a file, a link and a LaTeX label.
    name: str
    title: str
    tables: Sequence[ReportTable] = ()
    pictures: Sequence[Picture] = ()
    notes: Sequence[str] = ()


Named = TypeVar("Named", Section, ReportTable, Picture)


def _all_sections(study: Study, only: Sequence[str]) -> Iterator[Section]:
    pictures = grouped(figures.pictures(study), lambda picture: picture.about)
    opening = [
        *summary_tables.machine_tables(study),
        *summary_tables.score_tables(study, is_filtered=bool(only)),
        *summary_tables.overview_tables(study),
    ]
    notes = [f"Only the cases that match {', '.join(only)} are here."] if only else []
    if study.others:
        notes.append(f"{len(study.others):,} of {len(study.rows):,} cases did not pass; the last table says why.")
    yield Section("summary", "Summary", opening, pictures.get(figures.WHOLE_SUITE, ()), notes)
    yield Section("rooflines", "Rooflines", summary_tables.limits_tables(study), pictures.get(figures.DEVICES, ()))
    yield Section("portability", "Efficiency and portability", summary_tables.portability_tables(study))
    kinds = (study_tables.result_tables, study_tables.latency_tables, study_tables.scaling_tables)
    tables = grouped((table for kind in kinds for table in kind(study)), lambda table: table.about)
    for benchmark in study.benchmarks:
        yield Section(benchmark, benchmark, tables[benchmark], pictures.get(benchmark, ()))
    yield Section("not-passed", "Cases that did not pass", summary_tables.not_passed_tables(study))


def sections(study: Study, only: Sequence[str] = ()) -> list[Section]:
    taken = Counter[tuple[type, str]]({(Section, "methods"): 1})

    def named(part: Named) -> Named:
        name = stem = re.sub("[^a-z0-9]+", "-", part.name.lower())[:80].strip("-") or "unnamed"
        while taken[type(part), name]:
            taken[type(part), stem] += 1
            name = f"{stem}-{taken[type(part), stem]}"
        taken[type(part), name] += 1
        return dataclasses.replace(part, name=name)

    return [
        dataclasses.replace(named(each), tables=list(map(named, each.tables)), pictures=list(map(named, each.pictures)))
        for each in _all_sections(study, only)
        if each.tables or each.pictures
    ]
