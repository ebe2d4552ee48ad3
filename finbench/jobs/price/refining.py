"""Pricing rows again on finer grids until their error is bounded, and turning down those where it never is."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from finbench.books.rows import ParsedRows
from finbench.engine.validation import widened
from finbench.errors import InputError
from finbench.spec import Array, Columns, Params, Problem, Refinement
from finbench.tables.sheet import Sheet

_LISTED_ROWS = 5


def _at(columns: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def refine(
    problem: Problem,
    refinement: Refinement,
    inputs: Columns,
    outputs: Columns,
    price_on: Callable[[Params, Array], Columns],
) -> dict[int, str]:
    """Replaces the default grid's outputs where they fall short. Returns the reason for each row that still does.

    `price_on` gives the checked outputs of the rows with some indices, on the grid that some parameters choose.
    """
    rows = np.arange(len(next(iter(outputs.values()))))
    coarser = price_on(refinement.coarser, rows)
    reasons: dict[int, str] = {}
    for grid, finer in zip(({}, *refinement.finer), (*refinement.finer, None), strict=True):
        answers, on_grid = _at(outputs, rows), dataclasses.replace(problem, params={**problem.params, **grid})
        is_short, is_refused = np.zeros((2, len(rows)), bool)
        for shortfall in refinement.shortfalls(on_grid, *map(widened, (_at(inputs, rows), answers, coarser))):
            if shortfall.is_final or finer is None:
                reason = f"can't be priced {refinement.promise}: {shortfall.cause}"
                reasons |= dict.fromkeys(rows[shortfall.rows & ~is_refused].tolist(), reason)
                is_refused |= shortfall.rows
            is_short |= shortfall.rows
        rows, coarser = rows[is_short & ~is_refused], _at(answers, is_short & ~is_refused)
        if finer is None or not len(rows):
            break
        for name, values in price_on(finer, rows).items():
            outputs[name][rows] = values
    return reasons


class RowsWithUnpriced(ParsedRows):
    """A batch in which some rows that were read well are bad too. `reasons` has each one's position in the batch."""

    def __init__(self, rows: ParsedRows, reasons: Mapping[int, str]) -> None:
        vars(self).update(vars(rows))
        self.unpriced = reasons
        self.bad, self.good = rows.bad.copy(), rows.good - len(reasons)
        self.bad[list(reasons)] = True

    def reason(self, row: int) -> str:
        return self.unpriced.get(row) or super().reason(row)


def refuse_unless_skipped(sheet: Sheet, batches: Sequence[RowsWithUnpriced], grid: Params) -> None:
    """Raises InputError, as reading does for a bad row. `grid` has the parameters that a user could set."""
    how = batches[0].how
    if how.skip_invalid:
        return
    unpriced = [(rows.batch.lines[row], why) for rows in batches for row, why in sorted(rows.unpriced.items())]
    listed = [f"  {sheet.place(line)}: {why}" for line, why in unpriced[:_LISTED_ROWS]]
    if unpriced[_LISTED_ROWS:]:
        listed.append(f"  and at least {len(unpriced) - _LISTED_ROWS:,} more")
    count = "a row" if len(unpriced) == 1 else "rows"
    advice = [
        f"Go on with the others: {how.flag('skip_invalid')}",
        f"Or set {' or '.join(grid)}, and that grid is used as given, with no bound on its error.",
    ]
    raise InputError("\n".join([f"{sheet.title} has {count} with no price:", *listed, *advice]))
