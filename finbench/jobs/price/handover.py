"""Handing batches to the device's worker. While it prices one, this process copies the last out and the next in."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from finbench.engine.blocks import copy_columns
from finbench.engine.validation import Verdict
from finbench.isolation.child import Child, OnStage
from finbench.jobs.price.worker import IN_PLACE_ROWS, SPARE_ROWS, price_batch
from finbench.spec import Columns, Problem


class Piece(NamedTuple):
    """Good rows, from number `first` on, and the arrays for their outputs."""

    first: int
    length: int
    inputs: Columns
    outputs: Columns


def price_in(
    child: Child, problem: Problem, packed_case: bytes, pieces: Sequence[Piece], on_progress: OnStage | None
) -> Verdict:
    """Fills in the outputs, and stops at a piece that fails."""
    longest, sets = max(piece.length for piece in pieces), min(len(pieces), 2)
    room = longest + SPARE_ROWS * (longest >= IN_PLACE_ROWS)
    columns = (*problem.benchmark.inputs, *problem.outputs)
    layout = {c.name: ((room, *c.shape_in(problem)), c.dtype(problem.precision)) for c in columns}
    shared: list[Columns] = [child.shared.arrays(layout, number, sets) for number in range(sets)]

    def copy_round(number: int) -> None:
        """Copy the piece before this one out, and the piece after it in. Both use the other set of shared arrays."""
        other = shared[(number + 1) % sets]
        for done in pieces[max(number - 1, 0) : max(number, 0)]:
            copy_columns(done.outputs, other)
        for coming in pieces[number + 1 : number + 2]:
            copy_columns({name: other[name][: coming.length] for name in coming.inputs}, coming.inputs)

    verdict = Verdict()
    copy_round(-1)
    with ThreadPoolExecutor(1) as copier:
        for number, (first, length, _, _) in enumerate(pieces):
            copying = copier.submit(copy_round, number) if sets > 1 else None
            arguments = (packed_case, first, length, shared[number % sets])
            shared[number % sets], own = child.call(price_batch, *arguments, on_progress=on_progress)
            if copying:
                copying.result()
            if (verdict := verdict + own).failure:
                # A kernel that gives wrong answers may have written anywhere.
                child.close()
                return verdict
    copy_round(len(pieces))
    return verdict
