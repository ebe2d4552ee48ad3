"""What to price with, and pricing a book's batches on the chosen device."""

import contextlib
import dataclasses
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.backends import BACKENDS, Settings, driver_settings
from finbench.books.reading import check_takes_rows
from finbench.books.rows import ParsedRows
from finbench.counts import ceil_div
from finbench.engine.validation import Verdict
from finbench.errors import DeviceError, InputError, NoDeviceError, ValidationError
from finbench.hardware.device import Device
from finbench.isolation.child import OnStage
from finbench.jobs.case import Case
from finbench.jobs.options import BookReading, Options
from finbench.jobs.planning.earned_features import with_features
from finbench.jobs.planning.plan import choose_devices, implementation_names, why_not
from finbench.jobs.planning.request import Request, read_request, refuse_dataset, registry_with
from finbench.jobs.planning.tuned_shapes import tuned_shape
from finbench.jobs.price.handover import Piece, price_in
from finbench.jobs.price.in_place import price_in_place
from finbench.jobs.price.refining import RowsWithUnpriced, refine, refuse_unless_skipped
from finbench.jobs.price.worker import price_here
from finbench.selection.discovery import devices_in
from finbench.selection.failures import explain_failure
from finbench.selection.refusal import warnings_for
from finbench.selection.selector import Selector, best
from finbench.spec import Array, Benchmark, Columns, Params, Problem, Refinement
from finbench.tables.sheet import Sheet

# With fewer rows, looking a tuned shape up would take longer than it could save.
_TUNED_ROWS = 2**16
# A trip to the worker would take longer than a call whose reference takes this long.
_BRIEF_S = 0.002
# Of a table in memory. The copying of each overlaps its neighbours' pricing.
_BATCHES_AT_ONCE = 10


@dataclass(frozen=True)
class PriceRequest(Request):
    # The benchmark's, unless the user has chosen a grid.
    refinement: Refinement | None


def _read_price_request(benchmark: str, options: Options) -> PriceRequest:
    check_takes_rows(registry_with(options.plugins).find(benchmark))
    # The caller reads the rows, so the options for reading them aren't the request's.
    changes = {"precision": options.precision or "fp64", **vars(BookReading()), "output": None}
    request = read_request(benchmark, dataclasses.replace(options, **changes))
    refuse_dataset(options.params)
    lists = (request.workloads, request.precisions, request.selectors, request.implementations, request.thread_counts)
    if request.optional_selectors or max(map(len, lists)) > 1:
        raise InputError(
            "Pricing takes one backend, one precision, one implementation, one number of threads and one value for "
            "each parameter."
        )
    refinement = request.workloads[0][0].refinement
    is_refined = refinement and not refinement.is_overridden_by(options.params or ())
    return PriceRequest(**vars(request), refinement=refinement if is_refined else None)


_remembered_request = functools.lru_cache(32)(_read_price_request)


def read_price_request(benchmark: object, options: Options) -> PriceRequest:
    """`run`'s request, for one case in fp64 unless another precision is asked for."""
    # A plugin's file may be edited between calls.
    is_plain = not options.plugins and set(map(type, vars(options).values())) <= {str, int, bool, type(None)}
    return (_remembered_request if is_plain else _read_price_request)(str(benchmark), options)


@functools.lru_cache(32)
def _choice(selector: Selector, precision: str, _: Settings) -> tuple[Device, tuple[str, ...]]:
    """The best match that has the precision, and any warnings. It holds while the drivers' settings do."""
    (device,), probes = choose_devices([selector])
    device = best((each for each in devices_in(probes) if precision in each.precisions), selector) or device
    return with_features(device), tuple(warnings_for([selector], [device], probes))


@functools.lru_cache(32)
def _case(
    device: Device, benchmark: Benchmark, precision: str, count: int, params: Any, *settings: Any
) -> tuple[Case, bytes]:
    measuring, threads, name = settings
    case = Case(
        Problem(benchmark, precision, count, dict(params), 0), device, measuring, threads, implementation_name=name
    )
    case = dataclasses.replace(case, shape=tuned_shape(case) if count >= _TUNED_ROWS else None)
    if reason := why_not(case):
        raise NoDeviceError(reason)
    return case, pickle.dumps(case)


@functools.lru_cache(32)
def _serial_case(packed_case: bytes) -> bytes | None:
    """The case as the caller's process would run it, if all its code is finbench's and can run there."""
    case: Case = pickle.loads(packed_case)
    if case.is_built_in and BACKENDS[case.device.backend].runs_serially and not case.threads:
        return pickle.dumps(dataclasses.replace(case, threads=0))
    return None


def _in_this_process(case: Case, packed_case: bytes, pieces: Sequence[Piece]) -> Verdict | None:
    """Price the pieces here, if reaching the worker would take longer than the work. Otherwise None."""
    problem, serial_case = case.problem, _serial_case(packed_case)
    is_brief = problem.size * problem.benchmark.reference_s_per_item(problem.params) < _BRIEF_S
    # On any trouble, the worker meets the same, and explains it.
    with contextlib.suppress(Exception):
        if serial_case and is_brief and not pieces[1:]:
            first, length, inputs, outputs = pieces[0]
            return price_here(serial_case, first, length, {**inputs, **outputs})
        if serial_case and problem.benchmark.memory_bound:
            return price_in_place(serial_case, pieces)
    return None


@dataclass(frozen=True)
class PricedRows:
    rows: ParsedRows
    # Of the good ones.
    outputs: Columns


def empty_outputs(problem: Problem, count: int) -> Columns:
    return {c.name: np.empty((count, *c.shape_in(problem)), c.dtype(problem.precision)) for c in problem.outputs}


def with_gaps(problem: Problem, outputs: Columns, bad: Array) -> Columns:
    """Spread the good rows' outputs among all the rows. A bad row's is NaN, or 0 in a column of labels."""
    if not bad.any():
        return outputs
    spread = empty_outputs(problem, len(bad))
    for name, values in spread.items():
        values[bad], values[~bad] = np.nan if values.dtype.kind == "f" else 0, outputs[name]
    return spread


def _place(sheet: Sheet, group: Sequence[PricedRows], index: int) -> str:
    """Where in the sheet the group's good row with this index is."""
    return sheet.place(np.concatenate([np.asarray(g.rows.batch.lines)[~g.rows.bad] for g in group])[index])


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _without(priced: PricedRows, reasons: Mapping[int, str], first: int) -> PricedRows:
    """The batch with the good rows that have a reason made bad. Its first good row has the index `first`."""
    good = np.flatnonzero(~priced.rows.bad)
    own = {int(good[index - first]): why for index, why in reasons.items() if 0 <= index - first < len(good)}
    if not own:
        return priced
    rows = RowsWithUnpriced(priced.rows, own)
    return PricedRows(rows, {name: values[~rows.bad[good]] for name, values in priced.outputs.items()})


class Job:
    """Pricing `count` good rows. Making one chooses the device. With `here`, a CPU may need no worker."""

    def __init__(self, request: PriceRequest, count: int, here: bool = False) -> None:
        ((benchmark, params),), precision = request.workloads, str(request.precisions[0])
        self.device, self.warnings = _choice(request.selectors[0], precision, driver_settings())
        self.warnings += tuple(request.warnings)
        name = implementation_names(request, benchmark, self.device)[0]
        self._settings, self._refinement = (request.measuring, request.threads, name), request.refinement
        self._case = _case(self.device, benchmark, precision, count, tuple(params.items()), *self._settings)
        self._here, self.problem = here, self._case[0].problem
        self.verdict = Verdict()
        # How many rows that were good when they were read have got no price.
        self.unpriced = 0
        # How many have no price, or one from a finer grid whose answers were only sampled. None counts as checked.
        self._unchecked = 0

    def _launch(
        self,
        case: tuple[Case, bytes],
        pieces: Sequence[Piece],
        place: Callable[[int], str],
        on_progress: OnStage | None,
    ) -> Verdict:
        """Fills in the pieces' outputs, and raises ValidationError if they are wrong. `place` names a row."""
        verdict = (self._here and _in_this_process(*case, pieces)) or self._in_worker(*case, pieces, on_progress)
        if failure := verdict.failure_at(place):
            is_fp32 = self.problem.precision == "fp32"
            hint = " Such a row may be beyond fp32: try fp64." if is_fp32 and verdict.wrong else ""
            raise ValidationError(
                f"{self.device.name} ({self.device.id}) gave a wrong answer, so there are no results. {failure}{hint}"
            )
        return verdict

    def _in_worker(
        self, case: Case, packed_case: bytes, pieces: Sequence[Piece], on_progress: OnStage | None
    ) -> Verdict:
        with case.worker() as child:
            try:
                return price_in(child, case.problem, packed_case, pieces, on_progress)
            except DeviceError as error:
                advice = explain_failure(self.device, str(error))
                raise DeviceError(f"On {self.device.id}: {error}\n{advice or ''}".strip()) from error

    def _price(
        self, sheet: Sheet, group: Sequence[PricedRows], first: int, outputs: Columns, on_progress: OnStage | None
    ) -> Sequence[PricedRows]:
        """Fills in the checked outputs of the group's good rows, which are those from number `first` on."""
        pieces, start = [], first
        for each in (each for each in group if each.rows.good):
            pieces.append(Piece(start, each.rows.good, each.rows.valid, each.outputs))
            start += each.rows.good
        if pieces[1:] and not self.problem.benchmark.splittable:
            pieces = [Piece(first, start - first, joined([piece.inputs for piece in pieces]), outputs)]
        place = functools.partial(_place, sheet, group)
        self.verdict += self._launch(self._case, pieces, lambda index: place(index - first), on_progress)
        if not self._refinement:
            return group

        inputs = joined([piece.inputs for piece in pieces])
        reasons = self._refine(self._refinement, inputs, outputs, place, on_progress)
        self.unpriced += len(reasons)
        starts = itertools.accumulate((each.rows.good for each in group), initial=0)
        group = [_without(each, reasons, start) for each, start in zip(group, starts, strict=False)]
        if refused := [each.rows for each in group if isinstance(each.rows, RowsWithUnpriced)]:
            refuse_unless_skipped(sheet, refused, self._refinement.coarser)
        return group

    def _refine(
        self,
        refinement: Refinement,
        inputs: Columns,
        outputs: Columns,
        place: Callable[[int], str],
        on_progress: OnStage | None,
    ) -> dict[int, str]:
        """Refines the outputs of some of the job's rows, and returns the reason for each that can have none."""
        problem, count = self.problem, len(next(iter(outputs.values())))
        unchecked = np.zeros(count, bool)

        def price_on(grid: Params, rows: Array) -> Columns:
            # A case's size decides its sample. The job's other rows are taken to need this grid as often as these do.
            size, params = ceil_div(len(rows) * problem.size, count), tuple({**problem.params, **grid}.items())
            case = _case(self.device, problem.benchmark, problem.precision, size, params, *self._settings)
            given = {name: values[rows] for name, values in inputs.items()}
            piece = Piece(0, len(rows), given, empty_outputs(problem, len(rows)))
            verdict = self._launch(case, [piece], lambda index: place(rows[index]), on_progress)
            if grid is not refinement.coarser:
                unchecked[rows] = verdict.checked < len(rows)
            return piece.outputs

        reasons = refine(problem, refinement, inputs, outputs, price_on)
        unchecked[list(reasons)] = True
        self._unchecked += int(np.count_nonzero(unchecked))
        checked = min(self.verdict.checked, problem.size - self._unchecked)
        self.verdict = dataclasses.replace(self.verdict, checked=checked)
        return reasons

    def priced(
        self,
        sheet: Sheet,
        batches: Iterable[ParsedRows],
        on_progress: OnStage | None = None,
        into: Columns | None = None,
    ) -> Iterator[PricedRows]:
        """`into` has room for the outputs of all the good rows, and those of rows that get no price mean nothing."""
        first, remaining = 0, iter(batches)
        # Rows that depend on one another are priced all at once.
        most = None if not self.problem.benchmark.splittable else _BATCHES_AT_ONCE if into else 1
        while some := list(itertools.islice(remaining, most)):
            ends = [0, *itertools.accumulate(rows.good for rows in some)]
            count = ends[-1]
            outputs = (
                {n: v[first : first + count] for n, v in into.items()} if into else empty_outputs(self.problem, count)
            )
            group = [
                PricedRows(rows, {name: values[start:end] for name, values in outputs.items()})
                for rows, (start, end) in zip(some, itertools.pairwise(ends), strict=True)
            ]
            yield from self._price(sheet, group, first, outputs, on_progress) if count else group
            first += count
