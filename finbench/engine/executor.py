"""An implementation on a device: load, run, verify. Every launch of a benchmark's kernels goes through here."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from finbench.backends.context import Context, Pending, Span, Stream, queued
from finbench.engine import chunks, distribution, estimates
from finbench.engine.blocks import copy_columns, map_blocks, patiently
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.overlap import SlicedTrip, slice_count
from finbench.engine.references import References
from finbench.engine.validation import Verdict, scan, validate, widened
from finbench.engine.workspace import GIVEN, WRITTEN, Workspace
from finbench.errors import InputError
from finbench.isolation.serve import report_progress, still_working
from finbench.spec import ArrayFunction, Benchmark, Columns, Implementation, KernelText, Launch, Problem, Shape

_READ_BACK_PATTERN = 0xA5
# At each end of every buffer of code that isn't built in. OpenCL needs it to be a multiple of the device's alignment.
_GUARD_BYTES = 4096
Checksums = tuple[int, ...]


def is_built_in(problem: Problem, implementation: Implementation, text: str | None) -> bool:
    """A backend's own implementation is built in for any benchmark."""
    benchmark = problem.benchmark
    is_a_plugins = benchmark.is_plugin and implementation in benchmark.implementations
    # A macro among the options can change the code as much as an edit can.
    has_options = isinstance(implementation, KernelText) and implementation.build_options
    return not (text or has_options or is_a_plugins or implementation.name != Implementation.name)


def _check_departures(benchmark: Benchmark, implementation: Implementation) -> None:
    """Nothing may be reported that the looser checks don't cover."""
    has_estimates = benchmark.estimates is not Benchmark.estimates
    are_vouched_for = not has_estimates or (benchmark.checks and not implementation.estimates_only)
    if implementation.own_draws and (benchmark.inputs or not benchmark.means or not are_vouched_for):
        raise InputError(f"{benchmark.name} can't be checked statistically, so `own_draws` isn't for it.")
    if implementation.estimates_only and not implementation.own_draws:
        raise InputError("An implementation with `estimates_only` needs `own_draws` too.")
    if implementation.own_grid and not benchmark.grid_tolerances:
        raise InputError(f"{benchmark.name} has no `grid_tolerances`, so `own_grid` isn't for it.")


class Executor:
    """Making one compiles. For a kernel text, `shape` replaces the default one, and `text` is an edited copy."""

    def __init__(
        self,
        context: Context,
        problem: Problem,
        implementation: Implementation,
        shape: Shape | None = None,
        text: str | None = None,
        references: References | None = None,
        sharing: chunks.Sharing = chunks.UNSHARED,
    ) -> None:
        report_progress("compiling", 0)
        _check_departures(problem.benchmark, implementation)
        self.context, self.implementation, self._shape, self._text = context, implementation, shape, text
        self.is_built_in = is_built_in(problem, implementation, text)
        self._guard_bytes = 0 if self.is_built_in else _GUARD_BYTES
        self._stack = contextlib.ExitStack()
        self._sharing, self._room_bytes = sharing, chunks.room_for_scratch(context, sharing)
        start = time.perf_counter()
        self.switch(problem, references or References(problem, "auto"))
        self._built_s = time.perf_counter() - start
        # The items that are loaded.
        self.launch = self._launch_of(0, 0)

    def switch(self, problem: Problem, references: References) -> None:
        """The next `load` is for this problem. Unless only the seed differs, `release` must come first."""
        self.problem, self.references = problem, references
        self._populations: dict[str, distribution.Population] = {}
        self.program = self.context.compile(problem, self.implementation, self._shape, self._text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """Free the buffers. The next `load` makes new ones."""
        self._stack.close()
        self.launch = self._launch_of(0, 0)

    def _launch_of(self, first: int, count: int) -> Launch:
        buffer_bytes = (self.context.device.max_buffer_bytes or self._room_bytes) - 2 * self._guard_bytes
        shape = self.program.build.shape
        return Launch(self.problem, first, count, self.program.tile, shape, self._room_bytes, buffer_bytes)

    def _allocate(self, stream: Stream, launch: Launch) -> Workspace:
        workspace = Workspace(self.context, stream, self.implementation, launch, self._guard_bytes)
        self._stack.callback(workspace.close)
        return workspace

    # Sizing

    def compile_seconds(self) -> float:
        """Numba and PoCL finish compiling in the first launch, so this makes two, of one item.

        An array function is compiled for each size as that is loaded, which the context counts.
        """
        problem = self.problem
        if isinstance(self.implementation, ArrayFunction):
            return self._built_s
        if not problem.benchmark.splittable:
            # One that can't fit is refused first. Its steps may count on having all of its items.
            self.most_items(problem.size)
            self.switch(dataclasses.replace(problem, size=1), self.references)
        self.load(0, 1)
        seconds = []
        for _ in range(2):
            report_progress("launching", 0)
            self.poison()
            start = time.perf_counter()
            self.start()()
            seconds.append(time.perf_counter() - start)
        self.release()
        self.switch(problem, self.references)
        return self._built_s + max(seconds[0] - seconds[1], 0)

    def _longest_step_s(self, count: int) -> float:
        """By the wall clock, and the better of two tries."""
        self.load(0, count)
        spans = [self._workspace.prepare(self.program, [call])[0] for call in self._calls]

        def seconds(span: Span) -> float:
            start = time.perf_counter()
            span()()
            return time.perf_counter() - start

        def longest() -> float:
            self.poison()
            return max(map(seconds, spans))

        report_progress("launching", 0)
        return min(longest(), longest())

    def most_items(self, count: int) -> int:
        """The most of `count` items that one launch can take. Raises NoDeviceError if no launch can fit."""
        if not self.problem.benchmark.splittable and self.launch.count == count:
            return count
        most = chunks.items_that_fit(
            self.context, self.implementation, self._launch_of(0, count), self._sharing, self._guard_bytes
        )
        # An array library's kernels are short, and each trial would be another compilation.
        if not self.problem.benchmark.splittable or self.context.compiles_each_size:
            return most
        device = self.context.device
        # A tile for each compute unit takes no longer than one tile does.
        smallest = self.program.tile * (self.context.threads or device.compute_units)
        allowed_s = chunks.LONGEST_CPU_STEP_S if device.type == "cpu" else chunks.LONGEST_STEP_S
        return chunks.items_that_finish(most, smallest, self._longest_step_s, allowed_s)

    # Loading

    def load(self, first: int, count: int, inputs: Columns | None = None, upload: bool = True) -> None:
        """Take these inputs, or make the problem's own, for `count` items from number `first` on."""
        launch = self._launch_of(first, count)
        if count != self.launch.count:
            self.release()
            self._workspace = self._allocate(self.context.streams[0], launch)
            self.slices = slice_count(self.context, self._workspace, launch)
            self._sliced: SlicedTrip | None = None
        elif launch.problem is not self.launch.problem:
            for workspace in self._workspaces:
                workspace.set_tables(self.problem)
        if launch != self.launch:
            self._calls = self._workspace.calls(launch)
            self._spans = self._workspace.prepare(self.program, self._calls)
            self._trip: Callable[[bool], None] | None = None
            self.launch = launch
        columns = self._workspace.arrays("input")

        def generate(block: slice) -> None:
            made = self.problem.inputs(first + block.start, block.stop - block.start)
            for name, column in columns.items():
                column[block] = made[name]

        if inputs:
            copy_columns(self._workspace.arrays("input", count), inputs)
        elif columns:
            list(map_blocks(generate, count))
        # Kernels compute the padding too, so it holds a real item and not whatever the memory held.
        for column in columns.values():
            column[count:] = column[count - 1]
        self._given_checksums = {} if self.is_built_in else self._workspace.checksums(*GIVEN)
        # By the checksums of outputs: their comparison with the reference, and what was wrong with a timed trip's.
        self._comparisons: dict[Checksums, Verdict] = {}
        self._trips: dict[Checksums, str | None] = {}
        self._is_uploaded = self._is_downloaded = False
        if upload:
            self.upload()

    @property
    def _workspaces(self) -> list[Workspace]:
        return [self._workspace, *(self._sliced.workspaces if self._sliced else ())]

    @property
    def size_bytes(self) -> int:
        return sum(slot.size_bytes for slot in self._workspace.slots.values()) if self.launch.count else 0

    @property
    def inputs(self) -> Columns:
        """The host's copies, without padding. They are valid only until the next `load` or `release`."""
        return self._workspace.arrays("input", self.launch.count)

    @property
    def outputs(self) -> Columns:
        """The same, with the aggregates."""
        return {**self._workspace.arrays("output", self.launch.count), **self._aggregates()}

    def _aggregates(self) -> Columns:
        arrays = self._workspace.arrays("aggregate")
        return {c.name: arrays[c.name].reshape(c.shape_in(self.problem)) for c in self.problem.benchmark.aggregates}

    # Running

    def upload(self) -> None:
        self._workspace.upload("input")
        self._is_uploaded = True

    def poison(self, slices_too: bool = False) -> None:
        """Spoil all that the kernels write on the device, so that nothing is left of an earlier launch."""
        for workspace in self._workspaces if slices_too else [self._workspace]:
            workspace.poison()
            workspace.stream.finish()

    def start(self, poisoned: bool = False) -> Pending:
        """Queue the steps, and if so told the poisoning before them."""
        if poisoned:
            self._workspace.poison()
        self._is_downloaded = False
        return queued(self._spans)

    def run(self, before: Callable[[], object] = lambda: None) -> float:
        """One sample: poison, call `before`, and time the steps."""
        still_working()
        self.poison()
        before()
        self._is_downloaded = False
        return self.context.stopwatch.time(self._spans, len(self._calls))

    def download(self, only_reductions: bool = False) -> None:
        self._workspace.download(*(("aggregate", "moments") if only_reductions else WRITTEN))
        self._is_downloaded = not only_reductions

    def round_trip(self, poisoned: bool = False) -> None:
        """From the host's inputs to the host's outputs. On a GPU, the slices' transfers and kernels overlap."""
        if self.slices == 1:
            self.upload()
            self.start(poisoned)
            self.download()
            return
        self._sliced = self._sliced or SlicedTrip(self.context, self.launch, self.slices, self._allocate)
        self._trip = self._trip or self._sliced.prepare(self.program, self._workspace, self.launch)
        self._trip(poisoned)
        self._is_downloaded = True

    def poison_host(self) -> None:
        self._workspace.poison_host()

    def keep_trip(self) -> None:
        """Note the host's outputs, which a timed trip has just written, so that `verify` answers for them too."""
        if not self.is_built_in:
            # Its rounding may differ from one launch to the next, so each trip must be right by itself.
            if (checksums := self._checksums()) not in self._trips:
                self._trips[checksums] = next(filter(None, (found.failure for found in self._on_outputs())), None)
        elif self.slices > 1 and not self._trips:
            self._trips[self._checksums()] = None

    def part(self) -> estimates.Part:
        """What this launch adds to the estimates, from the host's copies."""
        stored = self._workspace.arrays("moments")
        moments = {
            mean.column: estimates.from_tiles(stored[mean.buffer].reshape(self.launch.tiles, -1, 4))
            for mean in self.problem.means
        }
        return estimates.Part(moments, {name: values.copy() for name, values in self._aggregates().items()})

    # Verifying

    def verify(self, so_far: Verdict | None = None, is_last: bool = True, ranks: Communicator = ALONE) -> Verdict:
        """Every check on the last launch, added to the verdict on earlier chunks, up to the first that fails.

        After the problem's last chunk, the verdict has its estimates, which are those of all the ranks.
        """
        if not self._is_downloaded:
            self.download()
        verdict = so_far or Verdict()
        for found in self._findings():
            still_working()
            if (verdict := verdict + found).failure:
                return verdict
        verdict = dataclasses.replace(verdict, parts=estimates.combined(self.problem, verdict.parts))
        return verdict + self._conclusion(verdict, ranks) if is_last else verdict

    def _findings(self) -> Iterator[Verdict]:
        yield from self._on_outputs()
        for checksums, failure in self._trips.items():
            if failure:
                yield Verdict(fault=f"In an end-to-end trip: {failure}")
            if self.is_built_in and checksums != self._checksums():
                yield Verdict(
                    fault="With transfers and kernels overlapped, the outputs differ from those of one launch."
                )
        if self.references.sample.count < self.problem.size or self.problem.benchmark.certify:
            yield self._read_back()

    def _checksums(self) -> Checksums:
        return tuple(self._workspace.checksums(*WRITTEN).values())

    def _on_outputs(self) -> Iterator[Verdict]:
        """The caller stops at the first failure. Altered inputs come first, since the reference would take them."""
        if altered := self._altered_inputs():
            yield self._read_back()
            fault = f"The kernel wrote to its inputs ({', '.join(altered)}), so its answers are to another question."
            yield Verdict(fault=fault)
        if strays := [where for own in self._workspaces if self._guard_bytes for where in own.broken_guards()]:
            yield Verdict(fault=f"The kernel wrote {strays[0]}.")
        key = () if self.is_built_in else self._checksums()
        if self.is_built_in or key not in self._comparisons:
            self._comparisons[key] = self._statistically() if self.implementation.own_draws else self._item_by_item()
        yield self._comparisons[key]
        yield from self._figures()

    def _item_by_item(self) -> Verdict:
        problem, benchmark = self.problem, self.problem.benchmark
        if self.implementation.own_grid and benchmark.grid_tolerances:
            looser = dataclasses.replace(benchmark, tolerances=benchmark.grid_tolerances)
            problem = dataclasses.replace(problem, benchmark=looser)
        return validate(problem, self.launch.first, self.inputs, self.outputs, self.references)

    def _statistically(self) -> Verdict:
        problem, outputs = self.problem, self.outputs
        if not self.implementation.estimates_only and (found := scan(problem, self.launch.first, outputs)).failure:
            return found
        known = self._populations = self._populations or distribution.populations(problem, self.references)
        if self.implementation.estimates_only:
            moments = self.part().moments
            each = (
                distribution.estimate_checks(m.names(problem), moments[m.column], known[m.column])
                for m in problem.means
            )
        else:
            each = (distribution.output_checks(problem, c, outputs[c.name], known[c.name]) for c in problem.outputs)
        checks = patiently(lambda: [check for some in each for check in some])
        return sum(map(Verdict.of, checks), Verdict(error_ratio=max(check.error_ratio for check in checks)))

    def _figures(self) -> Iterator[Verdict]:
        """The device's reductions, and the benchmark's own checks."""
        problem, benchmark = self.problem, self.problem.benchmark
        if benchmark.means or benchmark.aggregates:
            part = self.part()
            yield Verdict(parts=(part,))
            if self.implementation.estimates_only:
                return
            for mean in problem.means:
                checks = estimates.reduction_checks(problem, mean, part.moments[mean.column], self.outputs[mean.column])
                yield from map(Verdict.of, checks)
        if own_checks := benchmark.checks:
            given = (self.launch.first + np.arange(self.launch.count), widened(self.inputs), self.outputs)
            yield from map(Verdict.of, patiently(lambda: [*own_checks(problem, *given)]))

    def _altered_inputs(self) -> list[str]:
        if not self._given_checksums:
            return []
        self._workspace.download(*(GIVEN if self._is_uploaded else ("table",)))
        now = self._workspace.checksums(*GIVEN)
        return [name for name, before in self._given_checksums.items() if now[name] != before]

    def _read_back(self) -> Verdict:
        """Whether a known pattern comes back from the outputs' buffers. A sample could miss a copy's corruption."""
        stream = self._workspace.stream
        for buffer in self._workspace.buffers(*WRITTEN).values() if self.context.copies_data else ():
            kept = buffer.host.copy()
            stream.fill(buffer, _READ_BACK_PATTERN)
            stream.download(buffer, buffer.host)
            stream.finish()
            returned = buffer.host.view(np.uint8)
            if not returned.min() == returned.max() == _READ_BACK_PATTERN:
                return Verdict(fault="The device changes data as it is read back: a known pattern came back altered.")
            buffer.host[...] = kept
        return Verdict()

    def _conclusion(self, verdict: Verdict, ranks: Communicator) -> Verdict:
        if not verdict.parts:
            return Verdict()
        found = estimates.estimates_across(ranks, self.problem, verdict.parts)
        checks = estimates.closed_form_checks(self.problem, found)
        verdicts = (Verdict(left_out=check) if isinstance(check, str) else Verdict.of(check) for check in checks)
        return sum(verdicts, Verdict(estimates=found))
