"""Running a plan: each case in its device's child process, each row saved as soon as it is known."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from msgspec import structs

from finbench.engine.limits import is_worth_measuring
from finbench.errors import FinbenchError, InputError, NoDeviceError
from finbench.hardware.load import BUSY_SHARE
from finbench.isolation.child import OnStage
from finbench.isolation.pool import close_all
from finbench.jobs.case import Case, Outcome
from finbench.jobs.planning.plan import Plan, make_plan, why_not
from finbench.jobs.planning.request import Request
from finbench.jobs.run.measure import measure, measure_limits
from finbench.jobs.run.reference_folders import with_reference_folders
from finbench.jobs.run.rows import make_row
from finbench.records.csv_file import is_record
from finbench.records.info import DeviceLimits
from finbench.records.result import CaseResult, Run
from finbench.records.store import Store
from finbench.selection.failures import explain_failure
from finbench.tables.files import as_path, write_error
from finbench.tables.output_file import OutputFile

# Called with the case's number, the case, its stage, and the share of it that is done.
OnProgress = Callable[[int, Case, str, float], None]
# A case's outcome, and the error behind it if there was one.
Answer = tuple[Outcome, FinbenchError | None]


def _with_limits(case: Case, outcome: Outcome, timeout_s: float | None, on_progress: OnStage) -> Outcome:
    """Add the device's limits. They are measured in a later call, since a driver may crash for lack of memory."""
    # One device's limits say nothing of a whole job's rate.
    if not outcome.samples_s or case.item_range or not is_worth_measuring(case.problem):
        return outcome
    try:
        with case.worker(for_timing=True) as child:
            limits = child.call(measure_limits, case, timeout_s=timeout_s, on_progress=on_progress)
        info = structs.replace(outcome.info, limits=limits)
    except FinbenchError as error:
        info = structs.replace(outcome.info, limits=DeviceLimits(), limits_error=str(error))
    return dataclasses.replace(outcome, info=info)


def outcome_in_child(
    case: Case, timeout_s: float | None, on_progress: OnStage, on_question: Callable[[Any], Any] | None = None
) -> Answer:
    try:
        with case.worker(for_timing=True) as child:
            outcome = child.call(measure, case, timeout_s=timeout_s, on_progress=on_progress, on_question=on_question)
            if outcome.status == "failed":
                # A kernel that gives wrong answers may have written anywhere.
                child.close()
        return _with_limits(case, outcome, timeout_s, on_progress), None
    except NoDeviceError as error:
        return Outcome("skipped", str(error)), None
    except FinbenchError as error:
        advice = explain_failure(case.device, str(error))
        return Outcome("error", f"{error}\n{advice}" if advice else str(error)), error


def _measure_into(output: OutputFile, case: Case, run: Callable[[Case], Answer]) -> Answer:
    """Run a case that writes `output`. The file appears only if the case is timed and all of it was written."""
    answer = None
    try:
        with output.draft() as draft:
            answer = run(dataclasses.replace(case, output=(draft, output.suffix)))
            if answer[0].samples_s and not answer[0].output_error:
                output.keep(draft)
            return answer
    except OSError as error:
        outcome, cause = answer or run(case)
        return dataclasses.replace(outcome, output_error=error), cause


def outcome_of(case: Case, request: Request, on_progress: OnStage = lambda *_: None) -> Answer:
    if case.refusal:
        return case.refusal, None
    if reason := why_not(case):
        return Outcome("skipped", reason), None
    run = functools.partial(outcome_in_child, timeout_s=request.timeout_s, on_progress=on_progress)
    return _measure_into(request.output, case, run) if request.output else run(case)


def check_output(output: OutputFile, shared_csv: Path | None = None) -> None:
    """Refuse an output that can't be written, or is a CSV of results, which even `--force` doesn't replace."""
    path = output.path
    if (shared_csv and os.path.realpath(shared_csv) == os.path.realpath(path)) or is_record(path):
        raise InputError(f"{path} is for finbench's result rows, which --output would replace. Name another file.")
    output.check()


def _timing_warnings(cases: Sequence[CaseResult]) -> Iterator[str]:
    if busy := [case for case in cases if case.info.busy]:
        most = max(case.info.other_load for case in busy)
        what = f"up to {most:.0%} of the cores' time" if most >= BUSY_SHARE else "time on the GPU"
        which = f"{len(busy)} of {len(cases)} cases"
        yield f"The machine was busy in {which}, so their times may be too long: other work took {what}."
    for device, why in {c.device_id: c.info.limits_error for c in cases if c.info.limits_error}.items():
        yield f"The limits of {device} could not be measured, which leaves the results as they are. {why}"


def _uninterrupted(function: Callable[..., None], *arguments: object) -> None:
    """Call a function on another thread and wait for it, so that Ctrl-C can't cut it short."""
    with ThreadPoolExecutor(1) as saver:
        saver.submit(function, *arguments).result()


class Runner:
    """Runs a request's cases and saves them. The constructor checks the destinations, and then the devices."""

    def __init__(self, request: Request, command: Sequence[str] | None = None) -> None:
        self._request = request
        self._store = self._open_store(command)
        self.plan = self._make_plan()
        self.run = Run(self._store.run_id, warnings=tuple(self.plan.warnings))
        # The errors behind `error` rows, with their tracebacks.
        self.errors: list[FinbenchError] = []
        self._output_errors: tuple[str, ...] = ()

    def _open_store(self, command: Sequence[str] | None) -> Store:
        options = self._request.options
        texts = {kernel.file_name: kernel.text for kernel in self._request.kernel_files.usable}
        shared_csv = as_path(options.csv, "csv")
        store = Store(as_path(options.results, "results"), shared_csv, command, texts)
        if self._request.output:
            check_output(self._request.output, shared_csv)
        return store

    def _make_plan(self) -> Plan:
        return make_plan(self._request)

    def _outcome(self, case: Case, on_progress: OnStage) -> Outcome:
        outcome, error = outcome_of(case, self._request, on_progress)
        self.errors += filter(None, [error])
        return outcome

    def _row(self, case: Case, outcome: Outcome) -> CaseResult:
        row = make_row(self.run.run_id, self._request.label, case, outcome)
        if self._request.thread_counts[1:] and case.device.type == "cpu":
            return dataclasses.replace(row, info=structs.replace(row.info, swept_threads=case.threads))
        return row

    def _ends_the_run(self, row: CaseResult) -> bool:
        return False

    def execute(self, on_progress: OnProgress = lambda *_: None) -> None:
        """Run every case. If this is interrupted, `run` holds those that finished."""
        try:
            with contextlib.closing(with_reference_folders(self.plan.cases)) as cases:
                for number, case in enumerate(cases):
                    on_progress(number, case, "starting", 0)
                    if self._request.repeats > 1 and (number == 0 or case.repeat != self.plan.cases[number - 1].repeat):
                        close_all()
                    outcome = self._outcome(case, functools.partial(on_progress, number, case))
                    row = self._row(case, outcome)
                    _uninterrupted(self._save_row, row, outcome.output_error)
                    if self._ends_the_run(row):
                        return
        finally:
            _uninterrupted(self._close)

    def _save_row(self, row: CaseResult, output_error: OSError | None) -> None:
        self.run = dataclasses.replace(self.run, cases=(*self.run.cases, row))
        self._store.save(self.run.cases, self.plan.chosen, len(self.plan.cases))
        if output_error and self._request.output:
            self._output_errors = (str(write_error(self._request.output.path, output_error)),)

    def _close(self) -> None:
        self._store.flush()
        errors = self._store.errors + self._output_errors
        self.run = dataclasses.replace(self.run, record=self._store.record, write_errors=errors)
        self.run = dataclasses.replace(self.run, warnings=(*self.run.warnings, *_timing_warnings(self.run.cases)))
