"""Which cases a benchmark's counts of operations and bytes hold for."""

from finbench.backends import backend_named
from finbench.records.result import CaseResult


def has_declared_counts(kernel_source: str, implementation: str, backend: str) -> bool:
    """Whether the benchmark's operation counts apply. They are of its own kernels, and other code may differ."""
    if kernel_source == "builtin":
        return backend_named(backend).runs_kernels
    return kernel_source == "plugin" and implementation == "default" and not backend_named(backend).runs_reference


def operation_counts(case: CaseResult) -> tuple[float, float] | None:
    """Flops and bytes for each item, if the case has a place on a roofline."""
    flops, moved = case.info.flops_per_item, case.info.bytes_per_item
    applies = has_declared_counts(case.kernel_source, case.info.implementation, case.backend)
    return (flops, moved) if applies and flops and moved else None
