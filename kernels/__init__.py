"""Kernel texts, each compiled as OpenCL C and as CUDA C++, and their Numba twins."""

from pathlib import Path

KERNELS = Path(__file__).parent
