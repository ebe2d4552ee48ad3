"""Some of a problem's items, loaded on a device."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from finbench.backends.context import Stream
from finbench.backends.program import Pending, Span, Work, wall_time
from finbench.engine import estimates
from finbench.engine.blocks import copy_columns, map_blocks
from finbench.engine.checks import conclusion
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.overlap import Slices, slice_count
from finbench.engine.references import References
from finbench.engine.validation import Verdict
from finbench.engine.workspace import POISON, WRITTEN, Workspace
from finbench.isolation.serve import still_working
from finbench.spec import Columns, Launch

if TYPE_CHECKING:
    from finbench.engine.executor import Executor


class Chunk:
    """Items on a device, with their buffers and their checks. Closing the chunk frees the buffers.

    With `borrow`, which `Executor.can_borrow` must allow, the inputs that it is given include arrays for the outputs,
    and all of them are used in place.
    """

    def __init__(self, executor: "Executor", first: int, count: int, inputs: Columns | None, borrow: bool) -> None:
        self.executor, self.count, self.is_borrowing = executor, count, borrow
        self.launch = executor.launch_of(first, count)
        self._workspaces: list[Workspace] = []
        self._slices: Slices | None = None
        # The launch that the buffers are bound to, its work, and its round trip in slices once that is needed.
        self._bound: Launch | None = None
        self._work = Work(())
        self._sliced_trip: Callable[[bool], None] | None = None
        self._is_downloaded = False
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.workspace = self._allocate(executor.context.streams[0], self.launch)
            self.slice_count = slice_count(executor.context, self.workspace, self.launch)
            self.refill(first, inputs)
            on_failure.pop_all()

    def _allocate(self, stream: Stream, launch: Launch) -> Workspace:
        executor = self.executor
        workspace = Workspace(executor.context, stream, executor.implementation, launch, executor.checks.guard_bytes)
        self._workspaces.append(workspace)
        return workspace

    def close(self) -> None:
        self._bound, self._work, self._sliced_trip = None, Work(()), None
        while self._workspaces:
            self._workspaces.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Loading

    def refill(self, first: int, inputs: Columns | None = None, references: References | None = None) -> None:
        """Put as many other items in the host's arrays: these inputs, or else the problem's own from number `first`.

        The items are of the executor's problem, or of that of `references`, which may differ from it only in its seed.
        """
        executor = self.executor
        problem = references.problem if references else executor.problem
        if is_another := problem is not self.launch.problem:
            for workspace in self._workspaces:
                workspace.set_tables(problem)
        self.launch = dataclasses.replace(self.launch, problem=problem, first=first)
        self._take_inputs(inputs)
        if is_another or self.launch != self._bound or self.is_borrowing:
            self._work = self.workspace.bind(executor.program, self.launch)
            self._bound, self._sliced_trip = self.launch, None
        self._checks = executor.checks(
            executor.context, self.launch, self._workspaces, references or executor.references, executor.allowance
        )
        if self.is_borrowing:
            self._checks.test_read_back_now()
        self._is_downloaded = False

    def _take_inputs(self, inputs: Columns | None) -> None:
        launch = self.launch

        def generate(block: slice) -> None:
            made = launch.problem.inputs(launch.first + block.start, block.stop - block.start)
            for name, column in self.inputs.items():
                column[block] = made[name]

        if inputs and self.is_borrowing:
            self.workspace.borrow(inputs)
        elif inputs:
            copy_columns(self.inputs, inputs)
        elif self.inputs:
            list(map_blocks(generate, self.count))
        # Kernels compute the padding too, so it holds a real item and not whatever the memory held.
        for column in self.workspace.arrays("input").values():
            column[self.count :] = column[self.count - 1]

    @property
    def size_bytes(self) -> int:
        return self.workspace.size_bytes

    @property
    def inputs(self) -> Columns:
        """Host copies of the inputs, unpadded. They are valid until the chunk is refilled or closed."""
        return self.workspace.arrays("input", self.count)

    @property
    def outputs(self) -> Columns:
        """Host copies of the outputs and aggregates, unpadded. They are valid until the chunk is refilled or closed."""
        return self.workspace.outputs(self.launch)

    # Running

    def upload(self) -> None:
        self.workspace.upload("input")
        self._checks.is_uploaded = True

    def withhold_inputs(self, seconds: float) -> None:
        """Fill the device's inputs with 0xFF now, and have the stream upload them again after so long."""
        context, stream = self.executor.context, self.workspace.stream
        buffers = list(self.workspace.buffers("input").values()) if context.copies_data else []
        for buffer in buffers:
            stream.fill(buffer, POISON)
        stream.finish()
        context.stopwatch.delay(seconds)
        for buffer in buffers:
            stream.upload(buffer, buffer.host)

    def poison(self) -> None:
        """Fill the device's outputs and scratch with 0xFF, so that nothing is left of an earlier launch."""
        self.workspace.poison()
        self.workspace.stream.finish()

    def poison_slices(self) -> None:
        """Fill the outputs and scratch of the slices' own buffers with 0xFF."""
        for workspace in self._workspaces[1:]:
            workspace.poison()
            workspace.stream.finish()

    def poison_host(self) -> None:
        self.workspace.poison_host()

    def start(self, poisoned: bool = False) -> Pending:
        """Queue a launch on the uploaded inputs. With `poisoned`, the fill with 0xFF is queued before it."""
        if poisoned:
            self.workspace.poison()
        self._is_downloaded = False
        return self._work.start()

    def time_launch(self, ranks: Communicator = ALONE) -> float:
        """The seconds of one launch on the uploaded inputs, which all the ranks start together."""
        still_working()
        self.poison()
        ranks.barrier()
        self._is_downloaded = False
        return self.executor.context.stopwatch.time(self._work)

    def wall_seconds(self) -> float:
        """The seconds of one launch on the uploaded inputs by the wall clock, with the host's overhead."""
        still_working()
        self.poison()
        return wall_time(self.start)[0]

    def each_step(self) -> Sequence[Span]:
        """The launch's steps, as a span each."""
        return self.executor.program.bind_each_step(self.launch, self.workspace.by_name, self.workspace.stream)

    def download(self, only_reductions: bool = False) -> None:
        self.workspace.download(*(("aggregate", "moments") if only_reductions else WRITTEN))
        self._is_downloaded = not only_reductions

    def round_trip(self, poisoned: bool = True) -> None:
        """Upload, launch and download. On a GPU, the slices' transfers and kernels overlap."""
        if self.slice_count == 1:
            self.upload()
            self.start(poisoned)
            self.download()
            return
        self._slices = self._slices or Slices(self.executor.context, self.launch, self.slice_count, self._allocate)
        self._sliced_trip = self._sliced_trip or self._slices.bind(self.executor.program, self.workspace, self.launch)
        self._sliced_trip(poisoned)
        self._is_downloaded = True

    def checksums(self) -> dict[str, int]:
        """Of each host copy that was downloaded."""
        return self.workspace.checksums(*WRITTEN)

    def reductions(self) -> estimates.Reductions:
        """What the downloaded launch adds to the estimates."""
        return self.workspace.reductions(self.launch)

    def free_scratch(self) -> None:
        """Leave the scratch's memory to the reference. The chunk can then be verified, but not launched."""
        self._bound, self._work = None, Work(())
        self.workspace.free_scratch()

    # Verifying

    def check_end_to_end_outputs(self, is_overlapped: bool) -> None:
        """Have `verify` answer for the outputs that a timed round trip has just left on the host."""
        self._checks.check_end_to_end_outputs(is_overlapped)

    def verify(self, so_far: Verdict | None = None, is_last: bool = True, ranks: Communicator = ALONE) -> Verdict:
        """Every check on the last launch, up to the first that fails, added to the verdict on earlier chunks.

        After the problem's last chunk, the verdict has its estimates, which are those of all the ranks.
        """
        if not self._is_downloaded:
            self.download()
        verdict, problem = so_far or Verdict(), self.launch.problem
        for found in self._checks.findings():
            still_working()
            if (verdict := verdict + found).failure:
                return verdict
        verdict = dataclasses.replace(verdict, reductions=estimates.combined(problem, verdict.reductions))
        if not is_last:
            return verdict
        return verdict + conclusion(problem, self.executor.implementation, verdict, ranks, self.executor.allowance)
