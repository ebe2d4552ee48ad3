"""The time that compiling takes, some of which may come in the first launch, or with each new size."""

from finbench.engine import sizing
from finbench.engine.executor import Executor
from finbench.isolation.serve import report_progress


def _first_launch_extra_s(executor: Executor) -> float:
    """How much longer a first launch of one item takes than a second."""
    if not executor.problem.benchmark.splittable:
        # A problem that can't fit is refused before any time is spent on it.
        sizing.items_that_fit(executor, executor.problem.size)
    with sizing.load_one_item(executor) as chunk:
        report_progress("launching", 0)
        return max(chunk.wall_seconds() - chunk.wall_seconds(), 0)


class CompileTime:
    """The seconds spent compiling. Making one launches the program, so it must be the first measurement."""

    def __init__(self, executor: Executor) -> None:
        self._context, self._so_far_s = executor.context, executor.compile_s
        self._earlier_sizes_s = self._context.late_compile_s
        if executor.program.compiles_in_first_launch:
            self._so_far_s += _first_launch_extra_s(executor)

    @property
    def seconds(self) -> float:
        return self._so_far_s + self._context.late_compile_s - self._earlier_sizes_s
