"""The style of every figure: a column or a page wide, and readable in greyscale and to colour-blind readers."""

import contextlib
import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from finbench.reporting.escaping import one_line

COLUMN_INCHES, PAGE_INCHES = 3.4, 7.0
# A legend's letters and its handles take about this much room, and it gets at most this share of its figure's height.
_LETTER_INCHES, _HANDLE_INCHES, _LINE_INCHES, _MOST_FOR_LEGEND = 0.055, 0.33, 0.15, 0.2
# Okabe and Ito's colours. No series is told apart by colour alone: each has a marker too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^DvP<X>ph"
STYLE: Any = {
    "font.size": 7.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    # Each figure names its own layout, whatever the user's settings for Matplotlib.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "grid.color": "0.88",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "hatch.linewidth": 0.5,
    "pdf.fonttype": 42,
    # A label's dollar signs are text.
    "text.parse_math": False,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    pdf: bytes
    png: bytes
    is_wide: bool


def fold_text(text: str, width: int, lines: int = 3) -> str:
    return "\n".join(textwrap.wrap(one_line(text), width, max_lines=lines, placeholder="…"))


def canvas(title: str, inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(COLUMN_INCHES, inches + 0.12 * fold_text(title, 56).count("\n")), layout="constrained")
    figure.suptitle(fold_text(title, 56), fontsize=8)
    return figure, figure.add_subplot()


def series_style(colour_number: int, marker_number: int, precision: str) -> dict[str, Any]:
    """A series' colour, marker and line. fp32 is filled and solid, and fp64 open and dashed."""
    colour, fp64 = COLOURS[colour_number % len(COLOURS)], precision == "fp64"
    marker = MARKERS[marker_number % len(MARKERS)]
    return {
        "color": colour,
        "marker": marker,
        "markerfacecolor": "white" if fp64 else colour,
        "linestyle": "--" if fp64 else "-",
    }


def log_axis(axis: Any, label: str, values: Iterable[float], show: Any) -> None:
    """Make an axis logarithmic, with ticks at 1, 2 and 5 where there are few decades."""
    values = list(values)
    low, high = min(values) / 1.6, max(values) * 1.6
    axis.axes.set(
        **{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high), f"{axis.axis_name}label": label}
    )
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 60 else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
    axis.set_minor_formatter(NullFormatter())
    axis.grid(True)


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Add a legend below the plot, in as many columns as fit. The figure grows to keep it a small part."""
    folded = [fold_text(label, 52, lines=2) for label in labels]

    def in_columns(count: int) -> list[list[str]]:
        return [part.tolist() for part in np.array_split(np.array(folded), count)]

    def fits(count: int) -> bool:
        letters = sum(max(len(line) for label in part for line in label.split("\n")) for part in in_columns(count))
        return letters * _LETTER_INCHES + count * _HANDLE_INCHES <= figure.get_figwidth()

    columns = max(filter(fits, range(1, len(folded) + 1)), default=1)
    inches = 0.1 + _LINE_INCHES * max(sum(label.count("\n") + 1 for label in part) for part in in_columns(columns))
    figure.set_figheight(max(figure.get_figheight() + inches, inches / _MOST_FOR_LEGEND))
    # Matplotlib drops a label that starts with an underscore.
    figure.legend(
        handles,
        [f" {label}" for label in folded],
        loc="outside lower center",
        ncols=columns,
        columnspacing=0.8,
        handletextpad=0.3,
    )


def render(figure: Figure, name: str, caption: str) -> Picture:
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=300)
    # The PDF keeps that layout. With any layout engine, even "none", saving would draw the figure twice.
    figure.set_layout_engine(None)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, caption, pdf.getvalue(), png.getvalue(), bool(figure.get_figwidth() > COLUMN_INCHES))


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield
