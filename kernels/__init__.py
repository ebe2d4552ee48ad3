"""The kernels: headers that compile as OpenCL C and as CUDA C++, and versions for Numba and for array libraries."""

from pathlib import Path

KERNELS = Path(__file__).parent
