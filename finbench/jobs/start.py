"""Starting a run, alone or on MPI's ranks."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from finbench.errors import InputError
from finbench.jobs.planning.request import PathName, Request
from finbench.jobs.run.runner import Runner
from finbench.names import choose

MakeRunner = Callable[[Callable[[], Request], PathName | None, PathName | None, Sequence[str] | None], Runner]


@contextlib.contextmanager
def starting(mpi: bool, scaling: object) -> Iterator[tuple[int, MakeRunner]]:
    """This process's rank, and a function that reads the request and makes its runner.

    With MPI, all ranks raise the same errors, and none leaves the block before the others.
    """
    if not mpi:
        if scaling is not None:
            raise InputError("--scaling says how MPI's ranks share the work, so it needs --mpi.")
        yield 0, lambda read, *destinations: Runner(read(), *destinations)
        return
    from finbench.jobs.mpi.placement import free_to_pin
    from finbench.jobs.mpi.runner import MpiRunner
    from finbench.jobs.mpi.world import joined

    with joined() as world, free_to_pin(world.exchange):

        def make(
            read: Callable[[], Request], results: PathName | None, csv: PathName | None, command: Sequence[str] | None
        ) -> Runner:
            kind = world.agree(lambda: choose(scaling or "strong", ("strong", "weak"), "scaling"))
            return MpiRunner(world, kind, world.agree(read), results, csv, command)

        yield world.rank, make
