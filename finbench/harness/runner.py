"""Running a plan: each case in its device's child process, each row saved as soon as it is known."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from finbench.errors import FinbenchError, NoDeviceError
from finbench.hardware.failures import explain_failure
from finbench.harness.case import Case, Outcome
from finbench.harness.measure import measure
from finbench.harness.plan import make_plan, why_not
from finbench.harness.request import PathName, Request
from finbench.harness.rows import make_row
from finbench.isolation.child import OnStage
from finbench.isolation.pool import borrow
from finbench.records.result import CaseResult, Run
from finbench.records.store import Store
from finbench.tables.files import check_writable, draft_of, write_error

# Told the case's number, the case, its stage, and the share of it that is done.
OnProgress = Callable[[int, Case, str, float], None]


def _environment(case: Case) -> dict[str, str]:
    """PoCL takes its number of threads only at start-up. Its versions differ in the variable's name."""
    if case.threads and case.device.runtime == "pocl":
        return dict.fromkeys(("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"), str(case.threads))
    return {}


def _measure_in_child(case: Case, timeout_s: float | None, on_progress: OnStage) -> Outcome:
    with borrow(case.device.id, _environment(case)) as child:
        outcome = child.call(measure, case, timeout_s=timeout_s, on_progress=on_progress)
        if outcome.status != "passed":
            # A kernel that gives wrong answers may have written anywhere.
            child.close()
        return outcome


def _measure_into(output: Path, case: Case, run: Callable[[Case], Outcome]) -> Outcome:
    """The output file appears only if the case passes."""
    try:
        with draft_of(output) as draft:
            case = dataclasses.replace(case, output=(draft.absolute(), output.suffix.lower()))
            outcome = run(case)
            if outcome.status == "passed":
                draft.replace(output)
            return outcome
    except OSError as error:
        raise write_error(output, error) from error


class Runner:
    """Making one finds every trouble that can be found before the first case: destinations first, then devices."""

    def __init__(
        self, request: Request, results: PathName | None, csv: PathName | None, command: Sequence[str] | None = None
    ) -> None:
        self._request = request
        self._store = Store(results, csv, command)
        if request.output:
            check_writable(request.output)
        self.plan = make_plan(request)
        self.run = Run(self._store.run_id, warnings=tuple(self.plan.warnings))
        # The errors behind `error` rows, with their tracebacks.
        self.errors: list[FinbenchError] = []

    def execute(self, on_progress: OnProgress = lambda *_: None) -> None:
        """Run every case. If this is interrupted, `run` holds those that finished."""
        for number, case in enumerate(self.plan.cases):
            on_progress(number, case, "starting", 0)
            outcome = self._outcome(case, functools.partial(on_progress, number, case))
            row = make_row(self.run.run_id, self._request.label, case, outcome)
            # Ctrl-C interrupts only the main thread, and leaving this block waits, so a save is never cut short.
            with ThreadPoolExecutor(1) as saver:
                saver.submit(self._keep, row).result()

    def _keep(self, row: CaseResult) -> None:
        self.run = dataclasses.replace(self.run, cases=(*self.run.cases, row))
        self._store.save(self.run.cases, self.plan.chosen)
        self.run = dataclasses.replace(self.run, record=self._store.record, write_errors=self._store.errors)

    def _outcome(self, case: Case, on_progress: OnStage) -> Outcome:
        if reason := why_not(case):
            return Outcome("skipped", reason)
        output = self._request.output
        run = functools.partial(_measure_in_child, timeout_s=self._request.timeout_s, on_progress=on_progress)
        try:
            return _measure_into(output, case, run) if output else run(case)
        except NoDeviceError as error:
            return Outcome("skipped", str(error))
        except FinbenchError as error:
            self.errors.append(error)
            advice = explain_failure(case.device, str(error))
            return Outcome("error", f"{error}\n{advice}" if advice else str(error))
