"""Numba: every core of the CPU, and SIMD on each."""

from collections.abc import Iterator

from finbench.backends.base import Backend
from finbench.backends.numba.vectors import use_whole_registers
from finbench.hardware.device import Fault
from finbench.hardware.host import package_version, probe_cpu
from finbench.hardware.install import pip
from finbench.hardware.system import Evidence

# These tell a BLAS library which CPU's code to run.
_BLAS_CODE = ("OPENBLAS_CORETYPE", "MKL_ENABLE_INSTRUCTIONS")


def _diagnose(evidence: Evidence) -> Iterator[Fault]:
    if not evidence.probe("numba").installed:
        yield Fault("numba", "Numba isn't installed.", "Install it:", (pip("install", "numba"),))


BACKEND = Backend(
    name="numba",
    title="Numba",
    language="numba",
    is_installed=lambda: package_version("numba"),
    probe=lambda: probe_cpu("numba", "Numba"),
    module="finbench.backends.numba.context",
    runs_serially=True,
    runs_kernels=True,
    variables=("NUMBA_*", *_BLAS_CODE),
    compiler_variables={None: ("NUMBA_*",)},
    recorded_variables=("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_OPT", "NUMBA_THREADING_LAYER", *_BLAS_CODE),
    prepare_worker=use_whole_registers,
    diagnose=_diagnose,
)
