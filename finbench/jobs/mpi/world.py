"""The ranks, and the one way in which they meet: `exchange`.

A rank in trouble goes to the next exchange with its error, whatever that one was for. So every rank learns of it in the
same round, and none is left waiting.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from finbench.errors import DeviceError, FinbenchError, InputError, describe
from finbench.jobs.mpi.launcher import launched_as
from finbench.jobs.mpi.loading import load_mpi

Value = TypeVar("Value")

SILENCE_S = 20.0
_BEAT_S = 0.5
# A rank waits this long without sleeping. After that it leaves its core to any rank that shares it.
_SPIN_S, _NAP_S = 0.002, 0.0005
_STOP_TAG, _BEAT_TAG, _DATA_TAG = 1, 2, 3


@dataclass(frozen=True)
class _Failure:
    # None from a rank that only heard of another's.
    cause: object


class Stopping(BaseException):
    """Some rank is in trouble. `causes` holds each one's, by rank, once all ranks have met."""

    def __init__(self, causes: Mapping[int, Any] | None = None) -> None:
        self.causes = causes


def name_ranks(ranks: list[int]) -> str:
    shown = ", ".join(map(str, ranks[:8])) + (f" and {len(ranks) - 8} more" if ranks[8:] else "")
    return f"ranks {shown}" if len(ranks) > 1 else f"rank {shown}"


class World:
    def __init__(self) -> None:
        self._mpi = load_mpi()
        self.rank, self.size = int(self._mpi.COMM_WORLD.rank), int(self._mpi.COMM_WORLD.size)
        if self.size == 1 and (started := launched_as()[1]) > 1:
            library = " ".join(self._mpi.Get_library_version().split()[:3]).rstrip(",")
            raise InputError(
                f"{started} processes were started, but MPI sees each alone. mpi4py uses {library}, so launch with "
                "that MPI's own mpirun. Under Slurm, try `srun --mpi=pmix` or `--mpi=pmi2`."
            )
        self._comm, self._beats = self._mpi.COMM_WORLD.Dup(), self._mpi.COMM_WORLD.Dup()
        node = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED, key=self.rank)
        # The ranks on this node, in order.
        self.neighbours: list[int] = node.allgather(self.rank)
        node.Free()
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        if self.size > 1 and self._mpi.Query_thread() == self._mpi.THREAD_MULTIPLE:
            self._watcher.start()

    def _watch(self) -> None:
        """Each rank listens for the one before. mpirun ends a job when a rank dies, but srun may not."""
        before, after = (self.rank - 1) % self.size, (self.rank + 1) % self.size
        # Counted in waits, not by the clock, so that a suspended job is no silence.
        silent_s, has_left = 0.0, False
        sends: list[Any] = []
        while not self._done.wait(_BEAT_S):
            sends = [send for send in (*sends, self._beats.isend(False, after, _BEAT_TAG)) if not send.Test()]
            silent_s += _BEAT_S
            while not has_left and self._beats.iprobe(before, _BEAT_TAG):
                silent_s, has_left = 0.0, self._beats.recv(None, before, _BEAT_TAG)
            if silent_s > SILENCE_S and not has_left:
                self.abort(f"rank {before} has been silent for {SILENCE_S:g} s: it has died, or been stopped.")
        sends.append(self._beats.isend(True, after, _BEAT_TAG))
        while not has_left:
            has_left = self._beats.recv(None, before, _BEAT_TAG)
        self._mpi.Request.Waitall(sends)

    def abort(self, message: str, exit_code: int = DeviceError.exit_code) -> None:
        """For when the ranks can no longer meet. Finished cases are already saved."""
        with contextlib.suppress(OSError):
            os.write(2, f"error: {message}\n".encode(errors="replace"))
        self._mpi.COMM_WORLD.Abort(exit_code)

    def close(self) -> None:
        """No rank leaves before rank 0 has printed, since the launcher ends the job at the first non-zero exit."""
        sys.stdout.flush()
        self.exchange(None)
        self._done.set()
        if self._watcher.ident:
            self._watcher.join()
        self._comm.Free()
        self._beats.Free()

    def exchange(self, value: Value) -> list[Value]:
        """Every rank's value, in order. All leave at nearly the same moment, so this is the barrier too."""
        arrival, spin_until = self._comm.Ibarrier(), time.perf_counter() + _SPIN_S
        while not arrival.Test():
            time.sleep(0 if time.perf_counter() < spin_until else _NAP_S)
        values: list[Any] = self._comm.allgather(value)
        if causes := {
            rank: each.cause for rank, each in enumerate(values) if isinstance(each, _Failure) and each.cause
        }:
            for rank in causes.keys() - {self.rank}:
                self._comm.recv(None, rank, _STOP_TAG)
            raise Stopping(causes)
        return values

    def send(self, value: object, rank: int) -> None:
        """Send to one rank, and wait until it calls `receive`. It is only for times when no rank can be in trouble."""
        self._comm.ssend(value, rank, _DATA_TAG)

    def receive(self, rank: int) -> Any:
        return self._comm.recv(None, rank, _DATA_TAG)

    def stop_if_a_rank_failed(self) -> None:
        """Called during long work, so that another rank's failure needn't wait for its end."""
        if self._comm.iprobe(self._mpi.ANY_SOURCE, _STOP_TAG):
            raise Stopping

    def together(self, work: Callable[[], Value], has_failed: Callable[[Value], bool] = lambda _: False) -> list[Value]:
        """Every rank's result. Raises Stopping on all of them if any raised a FinbenchError, or has a bad result."""
        result: Any
        try:
            result = work()
            result = _Failure(result) if has_failed(result) else result
        except FinbenchError as error:
            result = _Failure(error)
        except Stopping as stopping:
            if stopping.causes:
                raise
            result = _Failure(None)
        tell = isinstance(result, _Failure) and result.cause
        sends = [self._comm.isend(None, rank, _STOP_TAG) for rank in range(self.size) if tell and rank != self.rank]
        try:
            return self.exchange(result)
        except Stopping:
            self._mpi.Request.Waitall(sends)
            raise

    def agree(self, work: Callable[[], Value]) -> Value:
        """This rank's own result, which stays here. If any rank raises a FinbenchError, all raise it."""
        mine: list[Value] = []
        try:
            self.together(lambda: mine.append(work()))
        except Stopping as stopping:
            causes = stopping.causes or {}
            first = causes[min(causes)]
            alike = [rank for rank, error in causes.items() if str(error) == str(first)]
            is_common = len(alike) == self.size and isinstance(first, InputError)
            raise type(first)(str(first) if is_common else f"On {name_ranks(alike)}: {first}") from None
        return mine[0]


@contextlib.contextmanager
def joined() -> Iterator[World]:
    """A FinbenchError must be raised by all ranks alike. Anything else is one rank's own, and aborts the job."""
    world = World()
    try:
        yield world
    except FinbenchError:
        world.close()
        raise
    except BaseException as error:
        signal = 2 if isinstance(error, KeyboardInterrupt) else getattr(error, "signal", 0)
        what = f"was stopped by signal {signal}" if signal else f"failed: {describe(error)}"
        world.abort(f"rank {world.rank} {what}.", 128 + signal if signal else DeviceError.exit_code)
        raise
    world.close()
