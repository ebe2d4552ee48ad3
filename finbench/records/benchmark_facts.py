"""Using what a record says about its benchmark, which may not be installed where the record is read."""

import dataclasses
from collections.abc import Iterable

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


def with_added_params(cases: Iterable[CaseResult], known: Iterable[CaseResult]) -> list[CaseResult]:
    """The cases, each given the default of any parameter that it lacks and that one of the `known` cases has."""
    defaults: dict[str, dict[str, str]] = {}
    for case in known:
        defaults.setdefault(case.benchmark, {}).update(case.info.default_params)
    return [dataclasses.replace(case, settings=defaults.get(case.benchmark, {}) | case.settings) for case in cases]
