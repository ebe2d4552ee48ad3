"""`--output` under MPI. Each rank has its rows in a temporary Parquet file, and sends them to rank 0, which writes.

They go through MPI, since a file that other nodes could open would need a name, and would outlast a killed job.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finbench.jobs.mpi.world import World
from finbench.tables.output_file import OutputFile
from finbench.tables.writer import table_writer


def _messages(part: Path) -> Iterator[Any]:
    """Each batch of the rows, any error that cuts them short, and then None."""
    from pyarrow import parquet

    try:
        with part.open("rb") as file:
            yield from parquet.ParquetFile(file).iter_batches()
    except OSError as error:
        yield error
    yield None


def _from_every_rank(world: World, own_part: Path) -> Iterator[Any]:
    yield from (message for message in _messages(own_part) if message is not None)
    for rank in range(1, world.size):
        while (message := world.receive(rank)) is not None:
            yield message


def _write(messages: Iterator[Any], own_part: Path, output: OutputFile) -> None:
    from pyarrow import parquet

    with output.draft() as draft, own_part.open("rb") as file:
        with table_writer(draft, output.suffix, parquet.read_schema(file).names) as sink:
            for message in messages:
                if isinstance(message, OSError):
                    raise message
                sink.write(message.columns)
        output.keep(draft)


def join_parts(world: World, own_part: Path, output: OutputFile) -> OSError | None:
    """Every rank calls this, and learns why the output wasn't written, if it wasn't."""
    failure = None
    if world.rank:
        for message in _messages(own_part):
            world.send(message, 0)
    else:
        messages = _from_every_rank(world, own_part)
        try:
            _write(messages, own_part, output)
        except OSError as error:
            failure = error
        finally:
            # The other ranks wait until all their rows are taken.
            for _ in messages:
                pass
    return world.exchange(failure)[0]
