"""What `finbench score` runs: a suite's cases, on a device that can hold them."""

import dataclasses
from collections.abc import Sequence

from finbench.engine import sizing
from finbench.errors import NoDeviceError
from finbench.jobs.case import Case
from finbench.jobs.options import Options
from finbench.jobs.planning.plan import Plan, why_not
from finbench.jobs.planning.request import Request, read_precisions, read_request
from finbench.jobs.run.runner import Runner
from finbench.names import choose
from finbench.records.reading import Record
from finbench.records.suite import CLASSES, Suite, newest_suite
from finbench.reporting.scores import Score, scores_of
from finbench.reporting.series import named_rows


def read_class(word: str) -> str:
    return choose(word, CLASSES, "class")


def scores_in(records: Sequence[Record], precision: object, size_class: str | None) -> list[list[Score]]:
    """The records' scores, in the precisions and the class that are named, or in all."""
    precisions, wanted = read_precisions(precision), size_class and read_class(size_class)
    rows = [row for row in named_rows(records) if precision is None or row.case.precision in precisions]
    return [scores for scores in scores_of(rows) if wanted in (None, scores[0].suite.size_class)]


def request_for(suite: Suite, options: Options) -> Request:
    precision = options.precision or ["fp32", "fp64"]
    options = dataclasses.replace(options, precision=precision, implementation="default", sustain=suite.sustain_s)
    request, workloads = read_request(list(suite.cases), options), []
    for benchmark, defaults in request.workloads:
        named = dict(each.split("=") for each in suite.cases[benchmark.name].params.split())
        values = {each.name: each.parse(named[each.name]) for each in benchmark.parameters if each.name in named}
        workloads.append((benchmark, {**defaults, **values}))
    sizes = {name: case.size for name, case in suite.cases.items()}
    return dataclasses.replace(request, workloads=workloads, default_sizes=sizes)


def _check_fit(case: Case) -> None:
    sizing.items_that_fit(case.executor(), case.problem.size)


class SuiteRunner(Runner):
    def __init__(self, size_class: str, options: Options, command: Sequence[str] | None = None) -> None:
        self._suite = newest_suite(read_class(size_class))
        super().__init__(request_for(self._suite, options), command)

    def _make_plan(self) -> Plan:
        """A sustained suite takes long, so a case that can't be cut into chunks is first tried for size."""
        plan = super()._make_plan()
        for case in plan.cases if self._suite.sustain_s else ():
            if case.problem.benchmark.splittable or case.repeat > 1 or why_not(case):
                continue
            try:
                with case.worker() as child:
                    child.call(_check_fit, case, timeout_s=self._request.timeout_s)
            except NoDeviceError as error:
                raise NoDeviceError(
                    f"{case.device.name} can't hold the {self._suite.size_class} class in {case.problem.precision}, so "
                    f"nothing was run. {error}"
                ) from error
        return plan
