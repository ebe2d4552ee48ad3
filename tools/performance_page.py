"""Write docs/performance.md, the figures and the README's headline from published results: `make performance-page`."""

import csv
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from finbench.backends import BACKENDS
from finbench.benchmarks import BUILT_IN
from finbench.counts import format_count
from finbench.records import suite
from finbench.records.comparison import grouped
from finbench.records.pooling import end_to_end_time, kernel_time
from finbench.records.reading import read_records
from finbench.records.result import CaseResult, settings_beyond
from finbench.reporting.drawing import COLOURS, series_style, styled
from finbench.reporting.score_table import figure_titles, score_cell
from finbench.reporting.scores import Score, reference_scores
from finbench.reporting.series import plain
from finbench.reporting.summary_tables import limits_of
from finbench.reporting.text import digits_for, seconds, significant, with_prefix, with_range
from finbench.spec import PRECISIONS
from finbench.spec.parameters import format_value

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ROOT / "results/published"
_README_PART = re.compile(r"(?<=<!-- make performance-page -->\n).*?(?=<!-- end -->)", re.DOTALL)
MACHINES = ("h100", "h200", "sixteen-cores", "two-cores")
FIGURES = {"time_s": "data on the device", "end_to_end_s": "end to end, with transfers"}
Row = dict[str, str]
BENCHMARKS = {benchmark.name: benchmark for benchmark in BUILT_IN}


def unit_of(name: str) -> str:
    return BENCHMARKS[name].work_unit or BENCHMARKS[name].items


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def settings_of(case: CaseResult) -> str:
    defaults = {name: format_value(value) for name, value in BENCHMARKS[case.benchmark].defaults.items()}
    return " ".join(settings_beyond(case, defaults))


def is_at_defaults(case: CaseResult) -> bool:
    return case.size == BENCHMARKS[case.benchmark].default_size and not settings_of(case)


def title(benchmark: str, setting: str) -> str:
    return f"{benchmark}, `{setting}`" if setting else benchmark


def _in_order(work: tuple[str, str, int, str]) -> tuple[int, str, int, str]:
    return list(BENCHMARKS).index(work[0]), *work[1:]


class Machine:
    """A machine's scores, and the cases in its record of the suite and in its folder of results/published."""

    def __init__(self, name: str) -> None:
        self._folder = PUBLISHED / name
        main = suite.FOLDER / f"{name}.json.gz"
        records = read_records([main, *sorted(self._folder.glob("*.json.gz"))])
        self.cases = [case for record in records for case in record.cases]
        self.info = next(record.machine for record in records if record.path == main)
        self.scores = [each for each in reference_scores() if each[0].rows[0].record.path.name.startswith(name)]
        self.peers = self.rows("peers") if (self._folder / "peers.csv").exists() else []
        failures = [case.reason for case in self.cases if case.status != "passed"]
        if failures := failures + [row["reason"] for row in self.peers if row["status"] != "passed"]:
            raise SystemExit(f"Not everything on {name} passed: {failures[0]}")

    def rows(self, name: str) -> list[Row]:
        with (self._folder / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def runs(
        self,
        benchmark: str,
        backend: str = "cuda",
        precision: str = "",
        size: int = 0,
        setting: str = "",
        label: str = "",
    ) -> list[CaseResult]:
        """The runs of one case. What isn't given is the benchmark's default."""
        own = BENCHMARKS[benchmark]
        key = (benchmark, backend, precision or own.default_precision, size or own.default_size, setting, label)
        return [
            c for c in self.cases if (c.benchmark, c.backend, c.precision, c.size, settings_of(c), c.label or "") == key
        ]

    def time(self, *which: Any, **more: Any) -> str:
        runs = self.runs(*which, **more)
        return seconds(kernel_time(runs).value) if runs else ""

    def rate(self, *which: Any, **more: Any) -> float:
        return statistics.geometric_mean(run.throughput or 0 for run in self.runs(*which, **more))

    def end_to_end(self, *which: Any, **more: Any) -> float:
        return end_to_end_time(self.runs(*which, **more)).value

    def upload_s(self, *which: Any, **more: Any) -> float:
        return statistics.geometric_mean(run.upload_s or 0 for run in self.runs(*which, **more))

    def limits(self, backend: str) -> dict[str, float]:
        """The medians, as a report of the default sizes gives them."""
        return limits_of([case for case in self.cases if case.backend == backend and is_at_defaults(case)])

    def large_class(self) -> list[Score]:
        """Its score in each precision."""
        return next(scores for scores in self.scores if scores[0].suite.size_class == "large")

    def latencies(self) -> dict[str, list[CaseResult]]:
        """For each backend: its cases of single requests, from the smallest."""
        own = sorted((case for case in self.cases if case.label == "latency"), key=lambda case: case.size)
        return grouped(own, lambda case: case.backend)

    def other_work(self) -> list[tuple[str, str, int, str]]:
        """The benchmark, precision, size and setting of each unlabelled case that isn't at its benchmark's defaults."""
        others = (case for case in self.cases if not case.label and not is_at_defaults(case))
        return sorted({(c.benchmark, c.precision, c.size, settings_of(c)) for c in others}, key=_in_order)

    def over_numpy(self) -> dict[str, tuple[CaseResult, float]]:
        """For each benchmark: its Numba case, and how many times as fast as its reference that is."""
        pairs = grouped((case for case in self.cases if case.label == "over-numpy"), lambda case: case.benchmark)
        return {name: (ours, (ours.throughput or 0) / (numpy.throughput or 1)) for name, (ours, numpy) in pairs.items()}

    def over_numba(self) -> dict[str, dict[str, float]]:
        """For each other backend and compiler: each benchmark's kernel time over Numba's."""
        found: dict[str, dict[str, float]] = {}
        for case in (case for case in self.cases if case.label == "compilers" and case.backend != "numba"):
            numba = kernel_time(self.runs(case.benchmark, "numba", label="compilers")).value
            built_by = f"{case.platform} {case.driver}" if case.backend == "opencl" else case.info.compiler
            ratios = found.setdefault(f"{BACKENDS[case.backend].title}, {built_by}", {})
            ratios[case.benchmark] = kernel_time([case]).value / numba
        return found

    def yardstick(self, name: str) -> float:
        return next(float(row["throughput"]) for row in self.peers if row["contender"] == name)

    def peer_rates(self) -> dict[tuple[str, str, str, str], dict[str, float]]:
        """For each piece of work, each contender's best rate. finbench's own on a GPU are those of its records."""
        by_work = grouped(
            (row for row in self.peers if row["benchmark"]),
            lambda r: (r["benchmark"], r["dataset"], r["precision"], r["size"]),
        )
        peer_rates = {
            work: {
                name: max(float(row["throughput"]) for row in same)
                for name, same in grouped(rows, lambda row: row["contender"]).items()
            }
            for work, rows in by_work.items()
        }
        for (benchmark, _, precision, size), rates in peer_rates.items():
            for name in ("CUDA", "OpenCL") if "finbench CUDA" in rates else ():
                rates[f"finbench {name}"] = self.rate(benchmark, name.lower(), precision, int(size))
        return peer_rates

    def peer_table(self) -> str:
        peer_rates = self.peer_rates()
        names = dict.fromkeys(name for rates in peer_rates.values() for name in rates)
        header = [
            f"{' '.join(filter(None, (benchmark, dataset, precision)))}, {unit_of(benchmark)}/s"
            for benchmark, dataset, precision, _ in peer_rates
        ]
        rows = [
            [name, *(with_prefix(rates[name]) if name in rates else "" for rates in peer_rates.values())]
            for name in names
        ]
        return table(["", *header], rows)

    def versions(self) -> str:
        return ", ".join(
            dict.fromkeys(
                f"{re.split('[ .,]', row['contender'].removeprefix('plain '))[0]} {row['version']}"
                for row in self.peers
                if row["version"] and not row["contender"].startswith(("finbench", "cuRAND"))
            )
        )


def _ranked(size_class: str = "default") -> list[list[Score]]:
    """The shipped results in a class."""
    newest = (scores for scores in reference_scores() if scores[0].suite is suite.newest_suite(size_class))
    return sorted(newest, key=lambda scores: -(scores[0].value or 0))


def score_table(size_class: str = "default") -> str:
    titles = figure_titles(suite.newest_suite(size_class))
    columns = [(each, figure) for figure in titles for each in PRECISIONS]
    rows = ([scores[0].name, *(score_cell(scores, *column) for column in columns)] for scores in _ranked(size_class))
    return table(["device", *(f"{precision}, {titles[figure]}" for precision, figure in columns)], rows)


def _lead_over(score: Score, figure: str) -> str:
    """How many times as fast the reference is, with the 95% interval."""
    rating = score.rating(figure)
    assert rating
    value, low, high = (suite.REFERENCE_SCORE / each for each in (rating.value, *reversed(rating.interval)))
    return with_range(value, (low, high))


def draw_scores() -> Figure:
    """On a logarithmic axis, so that the CPUs can be read too."""
    ranked, figure = _ranked(), Figure(figsize=(8, 2.7), layout="constrained")
    for axes, (name, heading) in zip(figure.subplots(1, 2, sharex=True, sharey=True), FIGURES.items(), strict=True):
        for row, scores in enumerate(ranked):
            for score, rating in ((score, rating) for score in scores if (rating := score.rating(name))):
                place, (low, high) = row + (-0.2 if score.precision == "fp32" else 0.2), rating.interval
                style = series_style(score.case.device_type == "cpu", 0, score.precision) | {"linestyle": ""}
                reach = [[rating.value - low], [high - rating.value]]
                axes.errorbar(rating.value, place, xerr=reach, label=None if row else score.precision, **style)
                text = significant(rating.value, digits_for(rating.value, rating.interval))
                axes.text(low, place, f"{text}   ", fontsize=6.5, ha="right", va="center_baseline")
        axes.set(title=f"score: {heading}", xscale="log", xlim=(0.5, 2000), ylim=(len(ranked) - 0.5, -0.5))
        axes.set_yticks(range(len(ranked)), [scores[0].name for scores in ranked])
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
    axes.legend(loc="lower right", frameon=True, framealpha=1)
    return figure


def draw_peers(gpu: Machine) -> Figure:
    figure = Figure(figsize=(8, 3.9), layout="constrained")
    for axes, ((benchmark, _, precision, size), rates) in zip(
        figure.subplots(2, 2).T.flat, gpu.peer_rates().items(), strict=True
    ):
        names = sorted(rates, key=rates.__getitem__)
        colours = [COLOURS[0] if name.startswith("finbench") else "0.7" for name in names]
        bars = axes.barh(names, [rates[name] / 1e9 for name in names], color=colours)
        axes.bar_label(bars, [significant(rates[name] / 1e9) for name in names], padding=2)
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
        "digits": significant,
        "plain": plain,
    }
    machines = {name.replace("-", "_"): Machine(name) for name in MACHINES}
    facts: dict[str, Any] = {**machines, "benchmarks": BENCHMARKS, "score_table": score_table}
    # The headline sets the GPU against the CPU's best backend.
    cpu = max((fp32 for fp32, _ in machines["sixteen_cores"].scores), key=lambda score: score.value or 0)
    facts["lead"] = {figure: _lead_over(cpu, figure) for figure in FIGURES}
    facts |= {
        "title": title,
        "unit_of": unit_of,
        "settings_of": settings_of,
        "geometric_mean": statistics.geometric_mean,
    }
    headline, readme = environment.get_template("headline.md.j2").render(facts), (ROOT / "README.md").read_text("utf-8")
    return {
        ROOT / "docs/performance.md": environment.get_template("performance.md.j2").render(facts),
        ROOT / "README.md": _README_PART.sub(lambda _: headline, readme),
    }


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    with styled():
        draw_scores().savefig(ROOT / "docs/scores.png", dpi=150)
        draw_peers(Machine("h100")).savefig(ROOT / "docs/peers.png", dpi=150)


if __name__ == "__main__":
    main()
