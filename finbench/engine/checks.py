"""The checks on one launch: its inputs and guards, its outputs, its reductions, and the copies that bring them back."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from finbench.backends.context import Context
from finbench.engine import distribution, estimates
from finbench.engine.blocks import patiently
from finbench.engine.references import References
from finbench.engine.validation import Verdict, scan, validate, widened
from finbench.engine.workspace import GIVEN, WRITTEN, Workspace
from finbench.errors import InputError
from finbench.spec import Array, Benchmark, Columns, Implementation, Launch

_READ_BACK_PATTERN = 0xA5
Checksums = tuple[int, ...]


def check_departures(benchmark: Benchmark, implementation: Implementation) -> None:
    """Nothing may be reported that the looser checks don't cover."""
    has_estimates = benchmark.estimates is not Benchmark.estimates
    are_vouched_for = not has_estimates or (benchmark.checks and not implementation.estimates_only)
    if implementation.own_draws and (benchmark.inputs or not benchmark.means or not are_vouched_for):
        raise InputError(f"{benchmark.name} can't be checked statistically, so `own_draws` isn't for it.")
    if implementation.estimates_only and not implementation.own_draws:
        raise InputError("An implementation with `estimates_only` needs `own_draws` too.")
    if implementation.own_grid and not benchmark.grid_tolerances:
        raise InputError(f"{benchmark.name} has no `grid_tolerances`, so `own_grid` isn't for it.")


class LaunchChecks:
    """Made once the inputs are in the workspace, and before any kernel runs.

    `populations` keeps the reference's own draws for the problem's other launches.
    """

    def __init__(
        self,
        context: Context,
        implementation: Implementation,
        is_built_in: bool,
        launch: Launch,
        workspace: Workspace,
        references: References,
        populations: dict[str, distribution.Population],
    ) -> None:
        self._context, self._implementation, self._is_built_in = context, implementation, is_built_in
        self._launch, self._problem, self._workspace = launch, launch.problem, workspace
        self._references, self._populations = references, populations
        self._given_checksums = {} if is_built_in else workspace.checksums(*GIVEN)
        # By the checksums of outputs: their comparison with the reference, and what was wrong with a timed trip's.
        self._comparisons: dict[Checksums, Verdict] = {}
        self._trips: dict[Checksums, Verdict | None] = {}
        # False while only the slices' own buffers have had the inputs.
        self.is_uploaded = False
        self._early_read_back: Verdict | None = None

    @property
    def _inputs(self) -> Columns:
        return self._workspace.arrays("input", self._launch.count)

    @property
    def _outputs(self) -> Columns:
        return self._workspace.outputs(self._launch)

    def keep_trip(self, slices: Sequence[Workspace]) -> None:
        """Note the host's outputs, which a timed trip has just written, so that `findings` answers for them too."""
        if not self._is_built_in:
            # Its rounding may differ from one launch to the next, so each trip must be right by itself.
            if (checksums := self._checksums()) not in self._trips:
                self._trips[checksums] = next((found for found in self._on_outputs(slices) if found.failure), None)
        elif slices and not self._trips:
            self._trips[self._checksums()] = None

    def findings(self, slices: Sequence[Workspace]) -> Iterator[Verdict]:
        """On the host's copies of the outputs. The caller stops at the first failure."""
        yield from self._on_outputs(slices)
        for checksums, failure in self._trips.items():
            if failure:
                yield failure.as_fault("In an end-to-end trip")
            if self._is_built_in and checksums != self._checksums():
                yield Verdict(
                    fault="With transfers and kernels overlapped, the outputs differ from those of one launch."
                )
        if self._needs_read_back:
            yield self._early_read_back or self._read_back()

    @property
    def _needs_read_back(self) -> bool:
        return self._references.sample.count < self._problem.size or bool(self._problem.benchmark.certify)

    def read_back_first(self) -> None:
        """For a launch that runs once. Until then, the host has no outputs that must be set aside for the pattern."""
        if self._needs_read_back:
            self._early_read_back = self._read_back(keep=False)

    def _checksums(self) -> Checksums:
        return tuple(self._workspace.checksums(*WRITTEN).values())

    def _on_outputs(self, slices: Sequence[Workspace]) -> Iterator[Verdict]:
        """Altered inputs come first, since the reference would take them."""
        if altered := self._altered_inputs():
            yield self._read_back()
            fault = f"The kernel wrote to its inputs ({', '.join(altered)}), so its answers are to another question."
            yield Verdict(fault=fault)
        workspaces = () if self._is_built_in else (self._workspace, *slices)
        if strays := [where for own in workspaces for where in own.broken_guards()]:
            yield Verdict(fault=f"The kernel wrote {strays[0]}.")
        key = () if self._is_built_in else self._checksums()
        if self._is_built_in or key not in self._comparisons:
            self._comparisons[key] = self._statistically() if self._implementation.own_draws else self._item_by_item()
        yield self._comparisons[key]
        yield from self._figures()

    def _item_by_item(self) -> Verdict:
        problem, benchmark = self._problem, self._problem.benchmark
        if self._implementation.own_grid and benchmark.grid_tolerances:
            looser = dataclasses.replace(benchmark, tolerances=benchmark.grid_tolerances)
            problem = dataclasses.replace(problem, benchmark=looser)
        return validate(problem, self._launch.first, self._inputs, self._outputs, self._references)

    def _statistically(self) -> Verdict:
        problem, outputs = self._problem, self._outputs
        if not self._implementation.estimates_only and (scanned := scan(problem, self._launch.first, outputs)).failure:
            return scanned
        found: Array | estimates.Moments
        known = self._populations
        if not known:
            known.update(distribution.populations(problem, self._references))
        if self._implementation.estimates_only:
            moments = part_of(self._workspace, self._launch).moments
            each = (
                distribution.estimate_checks(m.names(problem), moments[m.column], known[m.column])
                for m in problem.means
            )
            name, found = next(iter(moments.items()))
        else:
            each = (distribution.output_checks(problem, c, outputs[c.name], known[c.name]) for c in problem.outputs)
            name, found = next(iter(outputs.items()))
        checks = patiently(lambda: [check for some in each for check in some])
        fingerprint = distribution.fingerprint(problem, found, known[name])
        worst_ratio = max(check.error_ratio for check in checks)
        return sum(map(Verdict.of, checks), Verdict(error_ratio=worst_ratio, fingerprints=(fingerprint,)))

    def _figures(self) -> Iterator[Verdict]:
        """The device's reductions, and the benchmark's own checks."""
        problem, benchmark = self._problem, self._problem.benchmark
        if benchmark.means or benchmark.aggregates:
            part = part_of(self._workspace, self._launch)
            yield Verdict(parts=(part,))
            if self._implementation.estimates_only:
                return
            for mean in problem.means:
                checks = estimates.reduction_checks(
                    problem, mean, part.moments[mean.column], self._outputs[mean.column]
                )
                yield from map(Verdict.of, checks)
        if own_checks := benchmark.checks:
            given = (self._launch.first + np.arange(self._launch.count), widened(self._inputs), self._outputs)
            yield from map(Verdict.of, patiently(lambda: [*own_checks(problem, *given)]))

    def _altered_inputs(self) -> list[str]:
        if not self._given_checksums:
            return []
        self._workspace.download(*(GIVEN if self.is_uploaded else ("table",)))
        now = self._workspace.checksums(*GIVEN)
        return [name for name, before in self._given_checksums.items() if now[name] != before]

    def _read_back(self, keep: bool = True) -> Verdict:
        """Whether a known pattern comes back from the outputs' buffers. A sample could miss a copy's corruption."""
        stream = self._workspace.stream
        for buffer in self._workspace.buffers(*WRITTEN).values() if self._context.copies_data else ():
            kept = buffer.host.copy() if keep else None
            stream.fill(buffer, _READ_BACK_PATTERN)
            stream.download(buffer, buffer.host)
            stream.finish()
            returned = buffer.host.view(np.uint8)
            if not returned.min() == returned.max() == _READ_BACK_PATTERN:
                return Verdict(fault="The device changes data as it is read back: a known pattern came back altered.")
            if kept is not None:
                buffer.host[...] = kept
        return Verdict()


def part_of(workspace: Workspace, launch: Launch) -> estimates.Part:
    """What a launch adds to the estimates, from the host's copies."""
    stored = workspace.arrays("moments")
    moments = {
        mean.column: estimates.from_tiles(stored[mean.buffer].reshape(launch.tiles, -1, 4))
        for mean in launch.problem.means
    }
    return estimates.Part(moments, {name: values.copy() for name, values in workspace.aggregates(launch).items()})
