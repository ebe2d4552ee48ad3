"""An implementation on a device: load, run, verify. Every launch of a benchmark's kernels goes through here."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Self

from finbench.backends.context import Context, Pending, Span, Stream, queued
from finbench.engine import chunks, distribution, estimates
from finbench.engine.blocks import copy_columns, map_blocks, patiently
from finbench.engine.checks import LaunchChecks, check_departures, part_of
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.overlap import SlicedTrip, slice_count
from finbench.engine.references import References
from finbench.engine.validation import Verdict
from finbench.engine.workspace import WRITTEN, Workspace
from finbench.isolation.serve import report_progress, still_working
from finbench.spec import ArrayFunction, Columns, Implementation, KernelText, Launch, Problem, Shape

# At each end of every buffer of code that isn't built in. OpenCL needs it to be a multiple of the device's alignment.
_GUARD_BYTES = 4096


def is_built_in(problem: Problem, implementation: Implementation, text: str | None) -> bool:
    """A backend's own implementation is built in for any benchmark."""
    benchmark = problem.benchmark
    is_a_plugins = benchmark.is_plugin and implementation in benchmark.implementations
    # A macro among the options can change the code as much as an edit can.
    has_options = isinstance(implementation, KernelText) and implementation.build_options
    return not (text or has_options or is_a_plugins or implementation.name != Implementation.name)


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
        check_departures(problem.benchmark, implementation)
        self.context, self.implementation, self._shape, self._text = context, implementation, shape, text
        self.is_built_in = is_built_in(problem, implementation, text)
        self._guard_bytes = 0 if self.is_built_in else _GUARD_BYTES
        self._stack = contextlib.ExitStack()
        self._sharing, self._room_bytes = sharing, chunks.room_for_scratch(context, sharing)
        start = time.perf_counter()
        self.switch(problem, references or References(problem, "auto"))
        self._built_s = time.perf_counter() - start
        # The items that are loaded.
        self.launch, self._is_borrowing = self._launch_of(0, 0), False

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
            self._items_that_fit(problem.size)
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

    def each_step(self) -> Iterator[tuple[str, Span]]:
        """The loaded items' steps as spans of their own, each with its kernel's name."""
        return ((call.kernel, self._workspace.prepare(self.program, [call])[0]) for call in self._calls)

    def _longest_step_s(self, count: int) -> float:
        """By the wall clock, and the better of two tries."""
        self.load(0, count)
        spans = [span for _, span in self.each_step()]

        def seconds(span: Span) -> float:
            still_working()
            start = time.perf_counter()
            span()()
            return time.perf_counter() - start

        def longest() -> float:
            self.poison()
            return max(map(seconds, spans))

        report_progress("launching", 0)
        return min(longest(), longest())

    def _items_that_fit(self, count: int) -> int:
        launch = self._launch_of(0, count)
        return chunks.items_that_fit(self.context, self.implementation, launch, self._sharing, self._guard_bytes)

    def _fit_batches_to_watchdog(self, count: int) -> None:
        """An integrated GPU may be far too slow for the batches that the host's memory allows, and drives a display."""
        whole = self._launch_of(0, count)
        small = dataclasses.replace(whole, room_bytes=chunks.SMALL_BATCH_BYTES)
        if chunks.scratch_bytes(self.implementation, small) >= chunks.scratch_bytes(self.implementation, whole):
            return

        def longest_step_s(room_bytes: int) -> float:
            self._room_bytes = room_bytes
            seconds = self._longest_step_s(count)
            self.release()
            return seconds

        self.release()
        self._room_bytes = chunks.items_that_finish(whole.room_bytes, small.room_bytes, longest_step_s)

    def most_items(self, count: int) -> int:
        """The most of `count` items that one launch can take. Raises NoDeviceError if no launch can fit."""
        if not self.problem.benchmark.splittable and self.launch.count == count:
            return count
        most, device = self._items_that_fit(count), self.context.device
        if device.integrated and not self.problem.benchmark.splittable:
            self._fit_batches_to_watchdog(count)
        # An array library's kernels are short, and each trial would be another compilation.
        if not self.problem.benchmark.splittable or self.context.compiles_each_size:
            return most
        # A tile for each compute unit takes no longer than one tile does.
        smallest = self.program.tile * (self.context.threads or device.compute_units)
        allowed_s = chunks.LONGEST_CPU_STEP_S if device.type == "cpu" else chunks.LONGEST_STEP_S
        return chunks.items_that_finish(most, smallest, self._longest_step_s, allowed_s)

    # Loading

    def load(
        self, first: int, count: int, inputs: Columns | None = None, upload: bool = True, borrow: bool = False
    ) -> None:
        """Take these inputs, or make the problem's own, for `count` items from number `first` on.

        With `borrow`, which `can_borrow` must allow, `inputs` has the outputs' arrays too, and all are used in place.
        """
        launch = self._launch_of(first, count)
        if count != self.launch.count or borrow != self._is_borrowing:
            self.release()
            self._workspace, self._is_borrowing = self._allocate(self.context.streams[0], launch), borrow
            self.slices = slice_count(self.context, self._workspace, launch)
            self._sliced: SlicedTrip | None = None
        elif launch.problem is not self.launch.problem:
            for workspace in (self._workspace, *self._slice_workspaces):
                workspace.set_tables(self.problem)
        self._take_inputs(launch, inputs)
        if launch != self.launch or borrow:
            self._calls = self._workspace.calls(launch)
            self._spans = self._workspace.prepare(self.program, self._calls)
            self._trip: Callable[[bool], None] | None = None
            self.launch = launch
        self._checks = LaunchChecks(
            self.context,
            self.implementation,
            self.is_built_in,
            launch,
            self._workspace,
            self.references,
            self._populations,
        )
        if borrow:
            self._checks.read_back_first()
        self._is_downloaded = False
        if upload:
            self.upload()

    def can_borrow(self, count: int, columns: Columns) -> bool:
        """Whether these arrays can be the host's copies. They need room for the padding, and have no guards."""
        padded = self._launch_of(0, count).tiles * self.program.tile
        return self.is_built_in and all(len(a) >= padded and self.context.can_borrow(a) for a in columns.values())

    def _take_inputs(self, launch: Launch, inputs: Columns | None) -> None:
        if inputs and self._is_borrowing:
            self._workspace.borrow(inputs)
        columns = self._workspace.arrays("input")

        def generate(block: slice) -> None:
            made = self.problem.inputs(launch.first + block.start, block.stop - block.start)
            for name, column in columns.items():
                column[block] = made[name]

        if inputs and not self._is_borrowing:
            copy_columns(self._workspace.arrays("input", launch.count), inputs)
        elif columns and not inputs:
            list(map_blocks(generate, launch.count))
        # Kernels compute the padding too, so it holds a real item and not whatever the memory held.
        for column in columns.values():
            column[launch.count :] = column[launch.count - 1]

    @property
    def _slice_workspaces(self) -> list[Workspace]:
        return self._sliced.workspaces if self._sliced else []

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
        return self._workspace.outputs(self.launch)

    # Running

    def upload(self) -> None:
        self._workspace.upload("input")
        self._checks.is_uploaded = True

    def poison(self, slices_too: bool = False) -> None:
        """Spoil all that the kernels write on the device, so that nothing is left of an earlier launch."""
        for workspace in (self._workspace, *(self._slice_workspaces if slices_too else ())):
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
        self._checks.keep_trip(self._slice_workspaces)

    def part(self) -> estimates.Part:
        """What this launch adds to the estimates."""
        return part_of(self._workspace, self.launch)

    # Verifying

    def drop_scratch(self) -> None:
        """Leave its memory to the reference. Nothing can be launched again before a `release`."""
        del self._calls, self._spans
        self._workspace.drop_scratch()

    def verify(self, so_far: Verdict | None = None, is_last: bool = True, ranks: Communicator = ALONE) -> Verdict:
        """Every check on the last launch, added to the verdict on earlier chunks, up to the first that fails.

        After the problem's last chunk, the verdict has its estimates, which are those of all the ranks.
        """
        if not self._is_downloaded:
            self.download()
        verdict = so_far or Verdict()
        for found in self._checks.findings(self._slice_workspaces):
            still_working()
            if (verdict := verdict + found).failure:
                return verdict
        verdict = dataclasses.replace(verdict, parts=estimates.combined(self.problem, verdict.parts))
        return verdict + self._conclusion(verdict, ranks) if is_last else verdict

    def _conclusion(self, verdict: Verdict, ranks: Communicator) -> Verdict:
        if not verdict.parts:
            return Verdict()
        found = estimates.estimates_across(ranks, self.problem, verdict.parts)
        checks = estimates.closed_form_checks(self.problem, found)
        verdicts = (Verdict(left_out=check) if isinstance(check, str) else Verdict.of(check) for check in checks)
        why = patiently(lambda: estimates.why_misleading(self.problem, found))
        conclusion = sum(verdicts, Verdict(no_estimate=why) if why else Verdict(estimates=found))
        if self.implementation.own_draws and self.problem.benchmark.splittable:
            fingerprints = [each for own in ranks.exchange(verdict.fingerprints) for each in own]
            conclusion += Verdict.of(distribution.shared_draws(fingerprints))
        return conclusion
