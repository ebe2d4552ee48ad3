"""Importing mpi4py, which starts MPI."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from finbench.errors import InputError
from finbench.hardware.install import pip
from finbench.jobs.mpi.launcher import launched_as

START_S = 120.0
_WATCHDOG = """
import os, signal, sys, threading

def give_up():
    print(sys.argv[3], file=sys.stderr, flush=True)
    os.kill(int(sys.argv[1]), getattr(signal, "SIGKILL", signal.SIGTERM))

threading.Timer(float(sys.argv[2]), give_up).start()
sys.stdin.read()
os._exit(0)
"""


@contextlib.contextmanager
def _deadline(rank: int) -> Iterator[None]:
    """MPICH waits for ever for a rank that exits before MPI starts. No thread runs then, so a process watches."""
    message = (
        f"error: rank {rank} waited {START_S:g} s for the others to start MPI. One has probably exited: see above."
    )
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(os.getpid()), str(START_S), message], stdin=subprocess.PIPE
    ):
        yield


def load_mpi() -> Any:
    rank, size = launched_as()
    where = f"On rank {rank}: " if size > 1 else ""
    try:
        with _deadline(rank) if size > 1 and "mpi4py.MPI" not in sys.modules else contextlib.nullcontext():
            from mpi4py import MPI
    except ModuleNotFoundError as error:
        raise InputError(
            f"{where}--mpi needs mpi4py, which isn't installed:\n    {pip('install', 'mpi4py')}"
        ) from error
    except (ImportError, RuntimeError, OSError) as error:
        raise InputError(
            f"{where}--mpi needs an MPI library, and mpi4py could load none: {str(error).splitlines()[0]}. Load your "
            f"cluster's MPI module, or install one:\n    {pip('install', 'mpich')}"
        ) from error
    return MPI
