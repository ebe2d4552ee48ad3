"""What to price with, and pricing a book's batches on the chosen device."""

import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.benchmarks import find_benchmark
from finbench.benchmarks.base import Array, Benchmark, Columns, Problem
from finbench.books.reading import check_takes_rows
from finbench.books.rows import ParsedRows
from finbench.errors import DeviceError, InputError, NoDeviceError, ValidationError
from finbench.hardware.device import Device
from finbench.hardware.discovery import devices_in
from finbench.hardware.failures import explain_failure
from finbench.hardware.refusal import warnings_for
from finbench.hardware.selection import Selector, best
from finbench.harness.case import Case
from finbench.harness.plan import choose_devices, why_not
from finbench.harness.request import Request, read_request, refuse_dataset
from finbench.harness.runner import worker_for
from finbench.harness.validation import Verdict
from finbench.isolation.child import OnStage
from finbench.isolation.environment import Settings, driver_settings
from finbench.pricing.worker import price_batch, price_here
from finbench.tables.sheet import Sheet
from finbench.tuning.cache import tuned_shape

# With fewer rows, looking a tuned shape up would take longer than it could save.
_TUNED_ROWS = 2**16


def _read_price_request(benchmark: str, params: Any, precision: object, **settings: Any) -> Request:
    check_takes_rows(find_benchmark(benchmark))
    request = read_request(benchmark, params=params, precision=precision or "fp64", **settings)
    refuse_dataset(params)
    if request.optional_selectors or len(request.workloads) * len(request.precisions) * len(request.selectors) > 1:
        raise InputError("Pricing takes one backend, one precision, and one value for each parameter.")
    return request


_remembered_request = functools.lru_cache(32, typed=True)(_read_price_request)


def read_price_request(benchmark: object, params: object, precision: object, **settings: object) -> Request:
    """`run`'s request, for one case in fp64 unless another precision is asked for."""
    is_plain = params is None and all(isinstance(value, str | int | None) for value in (precision, *settings.values()))
    return (_remembered_request if is_plain else _read_price_request)(str(benchmark), params, precision, **settings)


@functools.lru_cache(32)
def _choice(selector: Selector, precision: str, _: Settings) -> tuple[Device, tuple[str, ...]]:
    """The best match that has the precision, and any warnings. It holds while the drivers' settings do."""
    (device,), probes = choose_devices([selector])
    device = best((each for each in devices_in(probes) if precision in each.precisions), selector) or device
    return device, tuple(warnings_for([selector], [device], probes))


@functools.lru_cache(32)
def _case(
    device: Device, name: str, precision: str, count: int, params: Any, validate: str, threads: int | None
) -> tuple[Case, bytes]:
    problem = Problem(find_benchmark(name), precision, count, dict(params), 0)
    case = Case(
        problem,
        device,
        validate,
        threads,
        shape=tuned_shape(problem, device, threads) if count >= _TUNED_ROWS else None,
    )
    if reason := why_not(case):
        raise NoDeviceError(reason)
    return case, pickle.dumps(case)


@dataclass(frozen=True)
class PricedRows:
    rows: ParsedRows
    # A value for every row. A bad row's is NaN, or 0 in a column of labels.
    outputs: Columns


def _with_gaps(benchmark: Benchmark, precision: str, outputs: Columns, rows: ParsedRows) -> Columns:
    if not rows.bad.any():
        return outputs
    spread = {c.name: np.full(len(rows.bad), 0 if c.labels else np.nan, c.dtype(precision)) for c in benchmark.outputs}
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
        settings = (precision, count, tuple(params.items()), request.validate, request.threads)
        self._case, self._packed_case = _case(self.device, benchmark.name, *settings)
        self.problem = self._case.problem
        self.verdict = Verdict()

    def _check(self, verdict: Verdict, place: Callable[[int], str], first: int) -> None:
        self.verdict += verdict
        if verdict.wrong:
            raise ValidationError(
                f"{self.device.name} ({self.device.id}) gave a wrong answer, so there are no results. "
                + self.verdict.failure_at(place(verdict.worst_item - first))
                + " Such a row may be beyond fp32: try fp64." * (self.problem.precision == "fp32")
            )

    def price_all(self, inputs: Columns, place: Callable[[int], str]) -> Columns:
        """The job's only batch, in this process if that is quicker."""
        if not (answer := price_here(self._case, inputs)):
            return self.price(inputs, 0, place)
        self._check(answer[1], place, 0)
        return answer[0]

    def price(
        self, inputs: Columns, first: int, place: Callable[[int], str], on_progress: OnStage | None = None
    ) -> Columns:
        """The checked outputs of the good rows from number `first` on. `place` names one of these rows."""
        with worker_for(self._case) as child:
            try:
                outputs, verdict = child.call(price_batch, self._packed_case, first, inputs, on_progress=on_progress)
            except DeviceError as error:
                advice = explain_failure(self.device, str(error))
                raise DeviceError(f"On {self.device.id}: {error}\n{advice or ''}".strip()) from error
            if verdict.wrong:
                # A kernel that gives wrong answers may have written anywhere.
                child.close()
        self._check(verdict, place, first)
        return outputs

    def priced(
        self, sheet: Sheet, batches: Iterable[ParsedRows], on_progress: OnStage | None = None
    ) -> Iterator[PricedRows]:
        first = 0
        for rows in batches:
            lines = rows.batch.lines[~rows.bad]
            place = functools.partial(_place, sheet, lines)
            outputs = self.price(rows.valid, first, place, on_progress) if len(lines) else {}
            first += len(lines)
            yield PricedRows(rows, _with_gaps(self.problem.benchmark, self.problem.precision, outputs, rows))
