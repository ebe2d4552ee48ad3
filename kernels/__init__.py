"""The kernels: headers that compile in each of the dialects, and versions for Numba and for array libraries."""

from pathlib import Path

KERNELS = Path(__file__).parent
PORT_HEADER = KERNELS / "port/finbench.h"
