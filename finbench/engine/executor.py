"""An implementation, compiled for one problem on one device. Every command runs a benchmark's code through this."""

import time
from dataclasses import dataclass, field

from finbench.backends.context import Context
from finbench.backends.program import Program
from finbench.engine.allowance import Allowance
from finbench.engine.checks import Checks, OutsideCodeChecks, refuse_unsupported_relaxations
from finbench.engine.chunk import Chunk
from finbench.engine.memory import Sharing
from finbench.engine.references import References
from finbench.isolation.serve import report_progress
from finbench.spec import Columns, Implementation, Launch, Problem


@dataclass
class Executor:
    """Compiled code, which `load` turns into chunks. Making one compiles, and it holds no buffers itself."""

    context: Context
    problem: Problem
    implementation: Implementation
    references: References
    # Code that isn't finbench's own gets further checks.
    is_built_in: bool
    sharing: Sharing
    # The scratch that an implementation may take, if it works in batches. `sizing.most_items` may lower it.
    room_bytes: int
    allowance: Allowance = field(default_factory=Allowance)
    program: Program = field(init=False)
    compile_s: float = field(init=False)

    def __post_init__(self) -> None:
        report_progress("compiling", 0)
        refuse_unsupported_relaxations(self.problem.benchmark, self.implementation)
        start = time.perf_counter()
        self.program = self.context.compile(self.problem, self.implementation)
        self.compile_s = time.perf_counter() - start

    @property
    def checks(self) -> type[Checks]:
        return Checks if self.is_built_in else OutsideCodeChecks

    def launch_of(self, first: int, count: int) -> Launch:
        buffer_bytes = (self.context.device.max_buffer_bytes or self.room_bytes) - 2 * self.checks.guard_bytes
        tile, shape = self.program.tile, self.program.build.shape
        return Launch(self.problem, first, count, tile, shape, self.room_bytes, buffer_bytes)

    def can_borrow(self, count: int, columns: Columns) -> bool:
        """Whether these arrays can be a chunk's host arrays. They need room for the padding, and have no guards."""
        padded = self.launch_of(0, count).tiles * self.program.tile
        fit = (len(array) >= padded and self.context.can_borrow(array) for array in columns.values())
        return not self.checks.guard_bytes and all(fit)

    def load(self, first: int, count: int, inputs: Columns | None = None, borrow: bool = False) -> Chunk:
        """Allocate buffers for `count` items from number `first` on, and fill the host's as `Chunk.refill` does."""
        return Chunk(self, first, count, inputs, borrow)
