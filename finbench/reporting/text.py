"""Numbers and tables as plain text, the same in a terminal and in a pipe."""

import itertools
import textwrap
from collections.abc import Callable, Container, Iterable, Sequence

_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}


def digits_for(value: float, interval: tuple[float, float]) -> int:
    """How many significant digits a value's 95% interval supports, up to three."""
    share = (interval[1] - interval[0]) / 2 / value
    return 3 if share < 0.05 else 2 if share < 1.5 else 1


def with_prefix(value: float, unit: str = "", largest: int = 5, digits: int = 3) -> str:
    """A value with an SI prefix, up to 1000 to the power `largest`."""
    leading, exponent = f"{value:.{digits - 1}e}".split("e")
    thousands = max(min(_PREFIXES), min(int(exponent) // 3, largest))
    shift = int(exponent) - 3 * thousands
    return f"{float(leading) * 10**shift:.{max(digits - 1 - shift, 0)}f} {_PREFIXES[thousands]}{unit}".rstrip()


def seconds(value: float, digits: int = 3) -> str:
    return with_prefix(value, "s", 0, digits)


def significant(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded >= 10 ** (digits - 1) else f"{rounded:#.{digits}g}"


def margin(low: float, value: float, high: float) -> str:
    """An interval's half-width, as a share of the value. A wide one is lopsided, so it is a factor each way."""
    if (share := (high - low) / 2 / value) < 0.5:
        return f"±{share:.{1 if share < 0.1 else 0}%}"
    factor = max(high / value, value / max(low, 1e-300))
    return f"×/÷{factor:.2g}" if factor < 99 else "(unbounded)"


def with_margin(value: float, interval: tuple[float, float], show: Callable[[float, int], str] = significant) -> str:
    """Such as `71 ±26%`. `show` writes a value with so many digits."""
    return f"{show(value, digits_for(value, interval))} {margin(interval[0], value, interval[1])}"


def with_range(value: float, interval: tuple[float, float]) -> str:
    """Such as `71 (55–92)`."""
    digits = digits_for(value, interval)
    middle, low, high = (significant(each, digits) for each in (value, *interval))
    return f"{middle} ({low}–{high})"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(names: Iterable[str], most: int = 6) -> str:
    """The distinct names, with a count in place of those past the first `most`."""
    distinct = list(dict.fromkeys(names))
    return "; ".join(distinct[:most]) + (f"; and {len(distinct) - most:,} more" if distinct[most:] else "")


def aligned(rows: Sequence[Sequence[str]], width: int, right: Container[int] = ()) -> list[str]:
    """Rows with their columns lined up. No cell is ever cut: a tight fit narrows the gaps."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= width else " "

    def padded(position: int, cell: str) -> str:
        spaces = " " * (widths[position] - cell_len(cell))
        return spaces + cell if position in right else cell + spaces

    return [gap.join(itertools.starmap(padded, enumerate(row))).rstrip() for row in rows]


def wrapped(text: str, width: int, indent: str = "", hang: str = "") -> list[str]:
    """Prose, wrapped. A line that is already indented is a command, a table or a log, and stays whole."""
    lines = []
    for line in text.splitlines():
        if line.startswith(" ") or not line:
            lines.append((indent + line).rstrip())
        else:
            lines += textwrap.wrap(
                line,
                width,
                initial_indent=indent,
                subsequent_indent=indent + hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
    return lines
