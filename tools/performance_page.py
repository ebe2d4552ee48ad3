"""Write docs/performance.md, its figure and the README's table from results/published: `make performance-page`."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from finbench.benchmarks import BUILT_IN
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.reading import read_records
from finbench.records.result import CaseResult
from finbench.reporting.drawing import COLOURS, styled
from finbench.reporting.score_table import score_cell
from finbench.reporting.scores import reference_scores
from finbench.reporting.text import seconds, three_digits, with_prefix
from finbench.spec import PRECISIONS
from finbench.spec.parameters import format_params

ROOT = Path(__file__).resolve().parent.parent
_README_PART = re.compile(r"(?<=<!-- make performance-page -->\n).*?(?=<!-- end -->)", re.DOTALL)
Row = dict[str, str]
BENCHMARKS = {benchmark.name: benchmark for benchmark in BUILT_IN}


def unit_of(name: str) -> str:
    return BENCHMARKS[name].work_unit or BENCHMARKS[name].items


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def settings_of(case: CaseResult) -> str:
    defaults = format_params(BENCHMARKS[case.benchmark].defaults).split(";")
    return " ".join(setting for setting in case.params.split(";") if setting not in defaults)


def title(benchmark: str, setting: str) -> str:
    return f"{benchmark}, `{setting}`" if setting else benchmark


class Machine:
    """One folder of results/published."""

    def __init__(self, name: str) -> None:
        self._folder = ROOT / "results/published" / name
        records = read_records([str(self._folder)])
        self.info = records[0].machine
        every_case = sorted((case for record in records for case in record.cases), key=lambda case: case.timestamp)
        # A case that has been measured again counts once, as its latest run.
        self.cases = list(
            {(c.benchmark, c.size, c.backend, c.precision, settings_of(c)): c for c in every_case}.values()
        )
        self.peers = self.rows("peers")
        failures = [case.reason for case in every_case if case.status != "passed"]
        if failures := failures + [row["reason"] for row in self.peers if row["status"] != "passed"]:
            raise SystemExit(f"Not everything in {self._folder} passed: {failures[0]}")

    def rows(self, name: str) -> list[Row]:
        with (self._folder / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def case(
        self, benchmark: str, size: str, backend: str = "cuda", precision: str = "", setting: str = ""
    ) -> CaseResult:
        key = (benchmark, size, backend, precision or BENCHMARKS[benchmark].default_precision, setting)
        (found,) = (
            c for c in self.cases if (c.benchmark, format_count(c.size), c.backend, c.precision, settings_of(c)) == key
        )
        return found

    def yardstick(self, name: str) -> float:
        return next(float(row["throughput"]) for row in self.peers if row["contender"] == name)

    def kernel_table(self, first: str, name: str) -> str:
        """The `first` backend beside OpenCL."""
        rows = []
        by_work = grouped(
            self.cases, lambda c: (list(BENCHMARKS).index(c.benchmark), settings_of(c), c.precision, c.size)
        )
        for _, cases in sorted(by_work.items()):
            main, *others = sorted(cases, key=lambda case: case.backend != first)
            rate = f"{with_prefix(main.throughput or 0)} {main.throughput_unit}"
            if first == "cuda" and BENCHMARKS[main.benchmark].memory_bound:
                rate += f", {(main.bandwidth_bytes_s or 0) / self.yardstick('device copy'):.0%} of the copy"
            times = [seconds(case.kernel_median_s or 0) + "\\*" * case.details["noisy"] for case in (main, *others)]
            times += ["not run"] * (not others)
            cells = [title(main.benchmark, settings_of(main)), main.precision, format_count(main.size), *times, rate]
            rows.append([*cells, *[seconds(main.end_to_end_s or 0)] * (first == "cuda")])
        header = ["benchmark", "precision", "size", name, "OpenCL", f"rate through {name}"]
        return table([*header, *["end to end"] * (first == "cuda")], rows)

    def races(self) -> dict[tuple[str, str, str, str], dict[str, float]]:
        """For each piece of work, each contender's best rate."""
        by_work = grouped(
            (row for row in self.peers if row["benchmark"]),
            lambda r: (r["benchmark"], r["dataset"], r["precision"], r["size"]),
        )
        return {
            work: {
                name: max(float(row["throughput"]) for row in same)
                for name, same in grouped(rows, lambda row: row["contender"]).items()
            }
            for work, rows in by_work.items()
        }

    def peer_table(self, unit: str, divisor: float) -> str:
        races = self.races()
        names = dict.fromkeys(name for rates in races.values() for name in rates)
        header = [
            f"{' '.join(filter(None, (benchmark, dataset, precision)))}, {unit} {unit_of(benchmark)}/s"
            for benchmark, dataset, precision, _ in races
        ]
        rows = [
            [name, *(three_digits(rates[name] / divisor) if name in rates else "" for rates in races.values())]
            for name in names
        ]
        return table(["", *header], rows)

    def ratio(self, benchmark: str, precision: str, ours: str, theirs: str, dataset: str = "") -> str:
        (rates,) = (rates for work, rates in self.races().items() if work[:3] == (benchmark, dataset, precision))
        return f"{three_digits(rates[f'finbench {ours}'] / rates[theirs])}×"

    def versions(self) -> str:
        return ", ".join(
            dict.fromkeys(
                f"{re.split('[ .,]', row['contender'].removeprefix('plain '))[0]} {row['version']}"
                for row in self.peers
                if row["version"] and not row["contender"].startswith(("finbench", "cuRAND"))
            )
        )


def score_table() -> str:
    rows = ([entrant[0].name, *(score_cell(entrant, each) for each in PRECISIONS)] for entrant in reference_scores())
    return table(["device", *PRECISIONS], rows)


def draw_peers(gpu: Machine) -> Figure:
    figure = Figure(figsize=(8, 3.9), layout="constrained")
    for axes, ((benchmark, _, precision, size), rates) in zip(
        figure.subplots(2, 2).T.flat, gpu.races().items(), strict=True
    ):
        names = sorted(rates, key=rates.__getitem__)
        colours = [COLOURS[0] if name.startswith("finbench") else "0.7" for name in names]
        bars = axes.barh(names, [rates[name] / 1e9 for name in names], color=colours)
        axes.bar_label(bars, [three_digits(rates[name] / 1e9) for name in names], padding=2)
        axes.set(xticks=[], xlim=(0, 1.14 * max(rates.values()) / 1e9))
        axes.spines["bottom"].set_visible(False)
        axes.set_title(f"{benchmark}, {precision}, {format_count(int(size))}: billion {unit_of(benchmark)} a second")
    return figure


def pages() -> dict[Path, str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "tools/templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "seconds": seconds,
        "prefixed": with_prefix,
        "short": format_count,
        "percent": "{:.0%}".format,
    }
    facts: dict[str, Any] = {"gpu": Machine("h100"), "cpu": Machine("cpu"), "title": title, "scores": score_table()}
    facts["default_size"] = lambda name: format_count(BENCHMARKS[name].default_size)
    headline, readme = environment.get_template("headline.md.j2").render(facts), (ROOT / "README.md").read_text("utf-8")
    return {
        ROOT / "docs/performance.md": environment.get_template("performance.md.j2").render(facts),
        ROOT / "README.md": _README_PART.sub(lambda _: headline, readme),
    }


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    with styled():
        draw_peers(Machine("h100")).savefig(ROOT / "docs/peers.png", dpi=150)


if __name__ == "__main__":
    main()
