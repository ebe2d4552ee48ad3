"""Before a case's chunks: compiling its kernel, and finding how many items one launch can take."""

import time

from finbench.backends.base import Backend, Kernel
from finbench.benchmarks.base import Problem
from finbench.harness import chunks
from finbench.harness.case import Case
from finbench.harness.workspace import Workspace
from finbench.isolation.serve import report_progress


def _trial(backend: Backend, kernel: Kernel, problem: Problem, count: int) -> tuple[float, float]:
    """The wall seconds of a first and a second launch of `count` items."""
    with Workspace(backend, kernel, problem, count) as workspace:
        workspace.load(0)
        marks = [time.perf_counter()]
        for _ in range(2):
            report_progress("launching", 0)
            workspace.launch()()
            marks.append(time.perf_counter())
    return marks[1] - marks[0], marks[2] - marks[1]


def compile_case(backend: Backend, case: Case) -> tuple[Kernel, float]:
    """The kernel, and the seconds that it took. Numba and PoCL finish compiling in the first launch."""
    report_progress("compiling", 0)
    start = time.perf_counter()
    kernel = backend.compile(case.problem, case.edited_text, case.shape)
    built_s = time.perf_counter() - start
    first_s, second_s = _trial(backend, kernel, case.problem, 1)
    return kernel, built_s + max(first_s - second_s, 0)


def chunk_items(
    backend: Backend, kernel: Kernel, problem: Problem, count: int, crowd: chunks.Crowd = chunks.NO_CROWD
) -> int:
    """The most of `count` items that one launch can take."""
    most = min(count, chunks.items_that_fit(problem, backend, kernel.tile, crowd))
    # A tile for each compute unit takes no longer than one tile does.
    smallest = kernel.tile * (backend.threads or backend.device.compute_units)
    longest_s = chunks.LONGEST_CPU_LAUNCH_S if backend.device.type == "cpu" else chunks.LONGEST_LAUNCH_S
    return chunks.items_that_finish(most, smallest, lambda n: min(_trial(backend, kernel, problem, n)), longest_s)
