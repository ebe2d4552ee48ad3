"""What to price with, and pricing a book's batches on the chosen device."""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.backends import Settings, driver_settings
from finbench.books.reading import check_takes_rows
from finbench.books.rows import ParsedRows
from finbench.engine.validation import Verdict
from finbench.errors import DeviceError, InputError, NoDeviceError, ValidationError
from finbench.hardware.device import Device
from finbench.isolation.child import OnStage
from finbench.jobs.case import Case
from finbench.jobs.planning.plan import choose_devices, implementation_names, why_not
from finbench.jobs.planning.request import Request, read_request, refuse_dataset, registry_with
from finbench.jobs.planning.tuned_shapes import tuned_shape
from finbench.jobs.price.worker import price_batch
from finbench.selection.discovery import devices_in
from finbench.selection.failures import explain_failure
from finbench.selection.refusal import warnings_for
from finbench.selection.selector import Selector, best
from finbench.spec import Array, Benchmark, Columns, Problem
from finbench.tables.sheet import Sheet

# With fewer rows, looking a tuned shape up would take longer than it could save.
_TUNED_ROWS = 2**16


def _read_price_request(benchmark: str, params: Any, precision: object, **settings: Any) -> Request:
    check_takes_rows(registry_with(settings.get("plugins")).find(benchmark))
    request = read_request(benchmark, params=params, precision=precision or "fp64", **settings)
    refuse_dataset(params)
    lists = (request.workloads, request.precisions, request.selectors, request.implementations, request.thread_counts)
    if request.optional_selectors or max(map(len, lists)) > 1:
        raise InputError(
            "Pricing takes one backend, one precision, one implementation, one number of threads and one value for "
            "each parameter."
        )
    return request


_remembered_request = functools.lru_cache(32, typed=True)(_read_price_request)


def read_price_request(benchmark: object, params: object, precision: object, **settings: object) -> Request:
    """`run`'s request, for one case in fp64 unless another precision is asked for."""
    is_plain = (
        params is None
        and not settings.get("plugins")
        and all(isinstance(value, str | int | None) for value in (precision, *settings.values()))
    )
    return (_remembered_request if is_plain else _read_price_request)(str(benchmark), params, precision, **settings)


@functools.lru_cache(32)
def _choice(selector: Selector, precision: str, _: Settings) -> tuple[Device, tuple[str, ...]]:
    """The best match that has the precision, and any warnings. It holds while the drivers' settings do."""
    (device,), probes = choose_devices([selector])
    device = best((each for each in devices_in(probes) if precision in each.precisions), selector) or device
    return device, tuple(warnings_for([selector], [device], probes))


@functools.lru_cache(32)
def _case(
    device: Device, benchmark: Benchmark, precision: str, count: int, params: Any, *settings: Any
) -> tuple[Case, bytes]:
    validate, threads, name = settings
    case = Case(
        Problem(benchmark, precision, count, dict(params), 0), device, validate, threads, implementation_name=name
    )
    case = dataclasses.replace(case, shape=tuned_shape(case) if count >= _TUNED_ROWS else None)
    if reason := why_not(case):
        raise NoDeviceError(reason)
    return case, pickle.dumps(case)


@dataclass(frozen=True)
class PricedRows:
    rows: ParsedRows
    # A value for every row. A bad row's is NaN, or 0 in a column of labels.
    outputs: Columns


def _with_gaps(problem: Problem, outputs: Columns, rows: ParsedRows) -> Columns:
    if not rows.bad.any():
        return outputs
    spread = {
        c.name: np.full(
            (len(rows.bad), *c.shape_in(problem)), 0 if c.labels or c.integer else np.nan, c.dtype(problem.precision)
        )
        for c in problem.outputs
    }
    for name, values in outputs.items():
        spread[name][~rows.bad] = values
    return spread


def _place(sheet: Sheet, lines: Array, row: int) -> str:
    return sheet.place(lines[row])


class Job:
    """Pricing `count` good rows. Making one chooses the device."""

    def __init__(self, request: Request, count: int) -> None:
        ((benchmark, params),), precision = request.workloads, str(request.precisions[0])
        self.device, self.warnings = _choice(request.selectors[0], precision, driver_settings())
        self.warnings += tuple(request.warnings)
        name = implementation_names(request, benchmark, self.device)[0]
        settings = (precision, count, tuple(params.items()), request.validate, request.threads, name)
        self._case, self._packed_case = _case(self.device, benchmark, *settings)
        self.problem = self._case.problem
        self.verdict = Verdict()

    def price(
        self, inputs: Columns, first: int, place: Callable[[int], str], on_progress: OnStage | None = None
    ) -> Columns:
        """The checked outputs of the good rows from number `first` on. `place` names one of these rows."""
        with self._case.worker() as child:
            try:
                outputs, verdict = child.call(price_batch, self._packed_case, first, inputs, on_progress=on_progress)
            except DeviceError as error:
                advice = explain_failure(self.device, str(error))
                raise DeviceError(f"On {self.device.id}: {error}\n{advice or ''}".strip()) from error
            if verdict.failure:
                # A kernel that gives wrong answers may have written anywhere.
                child.close()
        self.verdict += dataclasses.replace(verdict, parts=())
        if failure := verdict.failure_at(lambda index: place(index - first)):
            hint = " Such a row may be beyond fp32: try fp64." * (
                self.problem.precision == "fp32" and verdict.wrong > 0
            )
            raise ValidationError(
                f"{self.device.name} ({self.device.id}) gave a wrong answer, so there are no results. {failure}{hint}"
            )
        return outputs

    def priced(
        self, sheet: Sheet, batches: Iterable[ParsedRows], on_progress: OnStage | None = None
    ) -> Iterator[PricedRows]:
        first = 0
        # Rows that depend on one another are priced all at once.
        for group in ([rows] for rows in batches) if self.problem.benchmark.splittable else [list(batches)]:
            lines = np.concatenate([rows.batch.lines[~rows.bad] for rows in group] or [np.empty(0)])
            valid = [rows.valid for rows in group]
            inputs = (
                valid[0]
                if len(valid) == 1
                else {n: np.concatenate([v[n] for v in valid]) for v in valid[:1] for n in v}
            )
            place = functools.partial(_place, sheet, lines)
            outputs = self.price(inputs, first, place, on_progress) if len(lines) else {}
            first, end = first + len(lines), 0
            for rows in group:
                start, end = end, end + int((~rows.bad).sum())
                yield PricedRows(rows, _with_gaps(self.problem, {n: v[start:end] for n, v in outputs.items()}, rows))
