"""What to price with, and pricing a book's batches on the chosen device."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from finbench.benchmarks import find_benchmark
from finbench.benchmarks.base import Benchmark, Columns, Problem
from finbench.books.book import Book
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
from finbench.pricing.worker import price_batch


def read_price_request(
    benchmark: object, params: Mapping[str, object] | None, precision: object, **settings: object
) -> Request:
    """`run`'s request, for one case in fp64 unless another precision is asked for."""
    check_takes_rows(find_benchmark(str(benchmark)))
    request = read_request(str(benchmark), params=params, precision=precision or "fp64", **settings)  # type: ignore[arg-type]
    refuse_dataset(params)
    if request.optional_selectors or len(request.workloads) * len(request.precisions) * len(request.selectors) > 1:
        raise InputError("Pricing takes one backend, one precision, and one value for each parameter.")
    return request


@functools.lru_cache(32)
def _choice(selector: Selector, precision: str, _: Settings) -> tuple[Device, tuple[str, ...]]:
    """The best match that has the precision, and any warnings. It holds while the drivers' settings do."""
    (device,), probes = choose_devices([selector])
    device = best((each for each in devices_in(probes) if precision in each.precisions), selector) or device
    return device, tuple(warnings_for([selector], [device], probes))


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


class Job:
    """Making one chooses the device."""

    def __init__(self, request: Request, book: Book) -> None:
        self.book = book
        ((benchmark, params),), precision = request.workloads, str(request.precisions[0])
        self.device, self.warnings = _choice(request.selectors[0], precision, driver_settings())
        self.problem = Problem(benchmark, precision, book.rows - book.skipped, params, request.seed)
        self._case = Case(self.problem, self.device, request.validate, request.threads)
        self.verdict = Verdict()
        if reason := why_not(self._case):
            raise NoDeviceError(reason)

    def _price(self, rows: ParsedRows, first: int, on_progress: OnStage | None) -> Columns:
        with worker_for(self._case) as child:
            try:
                outputs, verdict = child.call(price_batch, self._case, first, rows.valid, on_progress=on_progress)
            except DeviceError as error:
                advice = explain_failure(self.device, str(error))
                raise DeviceError(f"On {self.device.id}: {error}\n{advice or ''}".strip()) from error
            self.verdict += verdict
            if verdict.wrong:
                # A kernel that gives wrong answers may have written anywhere.
                child.close()
                place = self.book.sheet.place(rows.batch.lines[~rows.bad][verdict.worst_item - first])
                raise ValidationError(
                    f"{self.device.name} ({self.device.id}) gave a wrong answer, so there are no results. "
                    + self.verdict.failure_at(place)
                )
            return outputs

    def batches(self, on_progress: OnStage | None = None) -> Iterator[PricedRows]:
        """Each batch is validated before it is given."""
        first = 0
        for rows in self.book.batches():
            count = len(rows.bad) - int(rows.bad.sum())
            outputs = self._price(rows, first, on_progress) if count else {}
            first += count
            yield PricedRows(rows, _with_gaps(self.problem.benchmark, self.problem.precision, outputs, rows))
