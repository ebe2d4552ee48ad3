"""The time that compiling takes, some of which may come in the first launch, or with each new size."""

import dataclasses
import time

from finbench.engine import sizing
from finbench.engine.executor import Executor
from finbench.isolation.serve import report_progress


def _first_launch_extra_s(executor: Executor) -> float:
    """How much longer a first launch of one item takes than a second."""
    problem = executor.problem
    if not problem.benchmark.splittable:
        # A problem that can't fit is refused first. Its steps may count on having all of its items.
        sizing.items_that_fit(executor, problem.size)
        executor = dataclasses.replace(executor, problem=dataclasses.replace(problem, size=1))
    seconds = []
    with executor.load(0, 1) as chunk:
        chunk.upload()
        for _ in range(2):
            report_progress("launching", 0)
            chunk.poison()
            start = time.perf_counter()
            chunk.start()()
            seconds.append(time.perf_counter() - start)
    return max(seconds[0] - seconds[1], 0)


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
