"""finbench compare"""

import math
from typing import Annotated

import typer

from finbench.cli import console
from finbench.errors import InputError


def _fraction(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"--threshold must be a percentage, such as 5%, not {text!r}.")
    if text.strip().endswith("%"):
        return number / 100
    if number >= 1:
        raise InputError(f"--threshold {text} is ambiguous. Write {text}%, or a fraction under 1.")
    return number


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A record, or a folder of them.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same.")],
    threshold: Annotated[str, typer.Option(metavar="PERCENT", help="The slowdown that counts as a regression.")] = "5%",
    debug: console.Debug = False,
) -> None:
    """Compare two runs or two devices. Exits with 1 on a regression."""
    from finbench.records.comparison import REGRESSIONS, compare
    from finbench.records.reading import read_records
    from finbench.reporting.caveats import record_caveats
    from finbench.reporting.comparison_table import comparison_lines

    limit = _fraction(threshold)
    olds, news = read_records([old]), read_records([new])
    for caveat in record_caveats([*olds, *news]):
        console.err(*console.prose(f"warning: {caveat}"))
    before, after = ([case for record in side for case in record.cases] for side in (olds, news))
    comparison = compare(before, after, limit)
    if not comparison.pairs:
        raise InputError(
            f"No case in {old} matches one in {new}. A match has the same benchmark, precision, size, parameters "
            "and number of ranks, and leaves no doubt about which devices to pair."
        )
    console.out(*comparison_lines(comparison, console.width()))
    raise typer.Exit(int(any(pair.verdict in REGRESSIONS for pair in comparison.pairs)))
