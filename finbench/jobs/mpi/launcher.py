"""What mpirun or srun says about this process, without MPI."""

import os

# Open MPI's variables; MPICH's and Intel MPI's; MVAPICH's; and those of a Slurm step, which a batch script lacks.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def launched_as() -> tuple[int, int]:
    """This process's rank, and how many were started."""
    for names in _VARIABLES:
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal():
            return int(rank), int(size)
    return 0, 1


def without_mpi_warning() -> str | None:
    rank, size = launched_as()
    if rank or size == 1:
        return None
    return (
        f"This is one of {size} copies that an MPI launcher started, and without --mpi each runs the whole problem and "
        "saves its own record. Copies on one machine pick the same device, and spoil each other's times. "
        "Add --mpi to share one run among them."
    )
