"""The checks on one launch: its outputs, its reductions, and the copies that bring them back."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from finbench.backends.context import Context
from finbench.engine import distribution, estimates
from finbench.engine.allowance import Allowance
from finbench.engine.blocks import extremes, with_heartbeat
from finbench.engine.communicator import Communicator
from finbench.engine.references import References
from finbench.engine.validation import NEVER_WRITTEN, Verdict, scan, validate, widened
from finbench.engine.workspace import GIVEN, POISON, WRITTEN, Workspace
from finbench.errors import InputError
from finbench.spec import Array, Benchmark, Columns, Implementation, Launch, Problem

_READ_BACK_PATTERN = 0xA5
Checksums = tuple[int, ...]


def refuse_unsupported_relaxations(benchmark: Benchmark, implementation: Implementation) -> None:
    """An implementation may ask for looser checks only if they cover all that the benchmark reports."""
    has_estimates = benchmark.estimates is not Benchmark.estimates
    are_vouched_for = not has_estimates or (benchmark.checks and not implementation.estimates_only)
    if implementation.own_draws and (benchmark.inputs or not (benchmark.means or has_estimates) or not are_vouched_for):
        raise InputError(f"{benchmark.name} can't be checked statistically, so `own_draws` isn't for it.")
    if implementation.estimates_only and not implementation.own_draws:
        raise InputError("An implementation with `estimates_only` needs `own_draws` too.")
    if implementation.own_grid and not benchmark.grid_tolerances:
        raise InputError(f"{benchmark.name} has no `grid_tolerances`, so `own_grid` isn't for it.")


def compare_items(
    launch: Launch, code: Implementation, inputs: Columns, outputs: Columns, references: References, allowed: Allowance
) -> Verdict:
    """Compare a launch's outputs with the reference's, within the tolerances that apply to this code."""
    problem = launch.problem
    if code.own_grid and (looser := problem.benchmark.grid_tolerances):
        problem = dataclasses.replace(problem, benchmark=dataclasses.replace(problem.benchmark, tolerances=looser))
    return allowed.admit(validate(problem, launch.first, inputs, outputs, references, allowed.factor))


class Checks:
    """The checks that all code gets. They are made once the inputs are in the host's arrays, before any kernel runs.

    `workspaces` starts with the chunk's own, and the slices' are added to it as they are allocated.
    """

    # At each end of every buffer.
    guard_bytes = 0

    def __init__(
        self,
        context: Context,
        launch: Launch,
        workspaces: Sequence[Workspace],
        references: References,
        allowance: Allowance,
    ) -> None:
        self._allowance = allowance
        self._context, self._launch, self._problem, self._references = context, launch, launch.problem, references
        self._workspaces, self._whole = workspaces, workspaces[0]
        self._implementation = self._whole.implementation
        # False while only the slices' own buffers have had the inputs.
        self.is_uploaded = False
        self._overlapped_checksums: Checksums | None = None
        self._read_back_verdict: Verdict | None = None

    @property
    def _inputs(self) -> Columns:
        return self._whole.arrays("input", self._launch.count)

    @property
    def _outputs(self) -> Columns:
        return self._whole.outputs(self._launch)

    def _output_checksums(self) -> Checksums:
        return tuple(self._whole.checksums(*WRITTEN).values())

    def findings(self) -> Iterator[Verdict]:
        """Verdicts on the host's copies of the outputs. The caller stops at the first failure."""
        yield from self._on_outputs()
        yield from self._on_round_trips()
        if self._needs_read_back:
            yield self._read_back_verdict or self._read_back()

    def _on_outputs(self) -> Iterator[Verdict]:
        yield self._against_reference()
        yield from map(self._allowance.admit, self._on_figures())

    def _against_reference(self) -> Verdict:
        return self._allowance.admit(self._statistically()) if self._implementation.own_draws else self._item_by_item()

    def _item_by_item(self) -> Verdict:
        code, outputs = self._implementation, {**self._outputs, **self._whole.download_evidence()}
        return compare_items(self._launch, code, self._inputs, outputs, self._references, self._allowance)

    def _statistically(self) -> Verdict:
        problem, outputs = self._problem, self._outputs
        if not self._implementation.estimates_only and (scanned := scan(problem, self._launch.first, outputs)).failure:
            return scanned
        found: Array | estimates.Moments
        known = self._references.populations
        if not known:
            known.update(distribution.populations(problem, self._references))
        if self._implementation.estimates_only:
            moments = self._whole.reductions(self._launch).moments
            each = (
                distribution.estimate_checks(m.names(problem), moments[m.column], known[m.column])
                for m in problem.means
            )
            name, found = next(iter(moments.items()))
        else:
            each = (distribution.output_checks(problem, c, outputs[c.name], known[c.name]) for c in problem.outputs)
            name, found = next(iter(outputs.items()))
        checks = with_heartbeat(lambda: [check for some in each for check in some])
        fingerprint = distribution.fingerprint(problem, found, known[name])
        worst_ratio = max(check.error_ratio for check in checks)
        return sum(map(Verdict.of, checks), Verdict(error_ratio=worst_ratio, fingerprints=(fingerprint,)))

    def _on_figures(self) -> Iterator[Verdict]:
        """Verdicts on the device's reductions, and the benchmark's own checks."""
        problem, benchmark = self._problem, self._problem.benchmark
        if benchmark.means or benchmark.aggregates:
            reductions = self._whole.reductions(self._launch)
            yield Verdict(reductions=(reductions,))
            if self._implementation.estimates_only:
                return
            for mean in problem.means if self._implementation.stores_moments else ():
                moments, values = reductions.moments[mean.column], self._outputs[mean.column]
                yield from map(Verdict.of, estimates.reduction_checks(problem, mean, moments, values))
        if own_checks := benchmark.checks:
            given = (self._launch.first + np.arange(self._launch.count), widened(self._inputs), self._outputs)
            yield from map(Verdict.of, with_heartbeat(lambda: [*own_checks(problem, *given)]))

    def check_end_to_end_outputs(self, is_overlapped: bool) -> None:
        """finbench's kernels give the same bits in every launch, so one overlapped round trip's checksums will do."""
        if is_overlapped and not self._overlapped_checksums:
            self._overlapped_checksums = self._output_checksums()

    def _on_round_trips(self) -> Iterator[Verdict]:
        if self._overlapped_checksums and self._overlapped_checksums != self._output_checksums():
            yield Verdict(fault="With transfers and kernels overlapped, the outputs differ from those of one launch.")

    @property
    def _needs_read_back(self) -> bool:
        """A sample of the items could miss what a copy has corrupted."""
        return self._references.sample.count < self._problem.size or bool(self._problem.benchmark.certify)

    def test_read_back_now(self) -> None:
        """Before the launch, the host has no outputs that must be set aside while the pattern is read back."""
        if self._needs_read_back:
            self._read_back_verdict = self._read_back(keep_outputs=False)

    def _read_back(self, keep_outputs: bool = True) -> Verdict:
        """Whether a known pattern comes back unchanged from the outputs' buffers."""
        stream = self._whole.stream
        for buffer in self._whole.buffers(*WRITTEN).values() if self._context.copies_data else ():
            kept = buffer.host.copy() if keep_outputs else None
            stream.fill(buffer, _READ_BACK_PATTERN)
            stream.download(buffer, buffer.host)
            stream.finish()
            if (extremes(buffer.host.reshape(-1).view(np.uint8)) != _READ_BACK_PATTERN).any():
                return Verdict(fault="The device changes data as it is read back: a known pattern came back altered.")
            if kept is not None:
                buffer.host[...] = kept
        return Verdict()


class OutsideCodeChecks(Checks):
    """Code that isn't built in must also leave its inputs and guards alone, and be right in every round trip."""

    # OpenCL needs it to be a multiple of the device's alignment.
    guard_bytes = 4096

    def __init__(
        self,
        context: Context,
        launch: Launch,
        workspaces: Sequence[Workspace],
        references: References,
        allowance: Allowance,
    ) -> None:
        super().__init__(context, launch, workspaces, references, allowance)
        self._given_checksums = self._whole.checksums(*GIVEN)
        # By the checksums of some outputs: their comparison with the reference, and any failure in a round trip.
        self._comparisons: dict[Checksums, Verdict] = {}
        self._trip_failures: dict[Checksums, Verdict | None] = {}

    def _altered_inputs(self) -> list[str]:
        self._whole.download(*(GIVEN if self.is_uploaded else ("table",)))
        now = self._whole.checksums(*GIVEN)
        return [name for name, before in self._given_checksums.items() if now[name] != before]

    def _on_outputs(self) -> Iterator[Verdict]:
        """Altered inputs come first, since the reference would take them."""
        if altered := self._altered_inputs():
            yield self._read_back()
            fault = f"The kernel wrote to its inputs ({', '.join(altered)}), so its answers are to another question."
            yield Verdict(fault=fault)
        if strays := [where for workspace in self._workspaces for where in workspace.broken_guards()]:
            yield Verdict(fault=f"The kernel wrote {strays[0]}.")
        yield from super()._on_outputs()

    def _on_figures(self) -> Iterator[Verdict]:
        for name, moments in self._whole.arrays("moments").items():
            if (moments.view(np.uint8) == POISON).all():
                yield Verdict(
                    error_ratio=np.inf, fault=f"Each tile's moments must be stored in {name} {NEVER_WRITTEN}."
                )
        yield from super()._on_figures()

    def _against_reference(self) -> Verdict:
        if (checksums := self._output_checksums()) not in self._comparisons:
            self._comparisons[checksums] = super()._against_reference()
        return self._comparisons[checksums]

    def check_end_to_end_outputs(self, is_overlapped: bool) -> None:
        """Its rounding may differ from one launch to the next, so each round trip must be right by itself."""
        if (checksums := self._output_checksums()) not in self._trip_failures:
            self._trip_failures[checksums] = next((found for found in self._on_outputs() if found.failure), None)

    def _on_round_trips(self) -> Iterator[Verdict]:
        return (failure.as_fault("In an end-to-end trip") for failure in self._trip_failures.values() if failure)


def conclusion(
    problem: Problem, implementation: Implementation, verdict: Verdict, ranks: Communicator, allowance: Allowance
) -> Verdict:
    """The estimates from all the chunks of all the ranks, and the checks on those."""
    if not verdict.reductions:
        return Verdict()
    found = estimates.estimates_across(ranks, problem, verdict.reductions)
    checks = estimates.closed_form_checks(problem, found)
    verdicts = (Verdict(left_out=check) if isinstance(check, str) else Verdict.of(check) for check in checks)
    why = with_heartbeat(lambda: estimates.why_misleading(problem, found))
    concluded = sum(map(allowance.admit, verdicts), Verdict(no_estimate=why) if why else Verdict(estimates=found))
    concluded += Verdict(work_share=problem.benchmark.work_share(problem, found))
    if implementation.own_draws and problem.benchmark.splittable:
        fingerprints = [each for own in ranks.exchange(verdict.fingerprints) for each in own]
        concluded += Verdict.of(distribution.shared_draws(fingerprints))
    return concluded
