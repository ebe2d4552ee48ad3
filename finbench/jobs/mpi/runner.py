"""Running a plan on every rank. Rank 0 alone saves."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

from finbench.errors import DeviceError
from finbench.isolation.child import OnStage
from finbench.isolation.temporary import temporary_file
from finbench.jobs.case import Case, Outcome
from finbench.jobs.mpi import outcomes
from finbench.jobs.mpi.parts import join_parts
from finbench.jobs.mpi.plan import plan_for_rank
from finbench.jobs.mpi.world import Stopping, World
from finbench.jobs.planning.plan import Plan, why_not
from finbench.jobs.planning.request import Request
from finbench.jobs.run.runner import OnProgress, Runner, outcome_in_child
from finbench.records.result import CaseResult
from finbench.records.store import Store
from finbench.tables.files import write_error
from finbench.tables.writer import check_row_count


class MpiRunner(Runner):
    """Every rank makes one and calls `execute`. Their runs end the same."""

    def __init__(self, world: World, scaling: str, request: Request, command: Sequence[str] | None) -> None:
        self._world, self._scaling = world, scaling
        super().__init__(request, command)

    def _open_store(self, command: Sequence[str] | None) -> Store:
        opening = super()._open_store
        return self._world.agree(lambda: Store(None, None, None) if self._world.rank else opening(command))

    def _make_plan(self) -> Plan:
        plan, self._placements = plan_for_rank(self._request, self._world, self._scaling)
        if self._request.output:
            check_row_count(self._request.output.path, plan.cases[0].problem.size)
        return plan

    def execute(self, on_progress: OnProgress = lambda *_: None) -> None:
        super().execute(on_progress)
        self.run = self._world.exchange(self.run)[0]

    def _own_outcome(
        self, case: Case, on_progress: OnStage, drafts: contextlib.ExitStack
    ) -> tuple[Outcome, Path | None]:
        def watch(stage: str, fraction: float) -> None:
            self._world.stop_if_a_rank_failed()
            on_progress(stage, fraction)

        part = None
        if self._request.output:
            try:
                part = drafts.enter_context(temporary_file())
            except OSError as error:
                raise DeviceError(str(write_error(Path(tempfile.gettempdir()), error))) from error
            case = dataclasses.replace(case, output=(part, ".parquet"))
        outcome, cause = outcome_in_child(case, self._request.timeout_s, watch, self._world.exchange)
        self.errors += filter(None, [cause])
        return outcome, part

    def _outcome(self, case: Case, on_progress: OnStage) -> Outcome:
        placements, problem = self._placements[case.device.id], case.problem
        if reasons := {
            rank: Outcome("skipped", why) for rank, why in enumerate(self._world.exchange(why_not(case))) if why
        }:
            return outcomes.not_passed(reasons, placements, problem)
        with contextlib.ExitStack() as drafts:
            try:
                found = self._world.together(
                    lambda: self._own_outcome(case, on_progress, drafts), lambda own: not own[0].samples_s
                )
            except Stopping as stopping:
                causes = {rank: c[0] if isinstance(c, tuple) else c for rank, c in (stopping.causes or {}).items()}
                return outcomes.not_passed(causes, placements, problem)
            outcome = outcomes.all_timed([each for each, _ in found], placements, problem)
            error = next((each.output_error for each, _ in found if each.output_error), None)
            _, own_part = found[self._world.rank]
            if self._request.output and own_part and not error:
                error = join_parts(self._world, own_part, self._request.output)
            return dataclasses.replace(outcome, output_error=error)

    def _row(self, case: Case, outcome: Outcome) -> CaseResult:
        return dataclasses.replace(super()._row(case, outcome), ranks=self._world.size, scaling=self._scaling)

    def _ends_the_run(self, row: CaseResult) -> bool:
        """A cluster's time is dear, and a job with a faulty rank has no use."""
        return row.status in ("failed", "error")
