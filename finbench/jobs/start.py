"""Starting a run, alone or on MPI's ranks."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

from finbench.errors import InputError
from finbench.jobs.options import Options
from finbench.jobs.planning.request import read_request
from finbench.jobs.run.runner import Runner
from finbench.names import choose


@contextlib.contextmanager
def starting(
    benchmarks: object, options: Options, command: Sequence[str] | None
) -> Iterator[tuple[int, Callable[[], Runner]]]:
    """This process's rank, and a function that checks the options and makes the runner. Python has no `command`.

    With MPI, all ranks raise the same errors, and none leaves the block before the others.
    """
    read = functools.partial(read_request, benchmarks, options, from_python=command is None)
    if not options.mpi:
        if options.scaling is not None:
            raise InputError("--scaling says how MPI's ranks share the work, so it needs --mpi.")
        yield 0, lambda: Runner(read(), command)
        return
    from finbench.jobs.mpi.placement import free_to_pin
    from finbench.jobs.mpi.runner import MpiRunner
    from finbench.jobs.mpi.world import joined

    with joined() as world, free_to_pin(world.exchange):

        def make_runner() -> Runner:
            scaling = world.agree(lambda: choose(options.scaling or "strong", ("strong", "weak"), "scaling"))
            return MpiRunner(world, scaling, world.agree(read), command)

        yield world.rank, make_runner
