"""What a record says about its benchmark, so that it can be read where that benchmark isn't installed."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from finbench.records.result import CaseResult

# The details that place a case on a roofline.
OPERATION_COUNTS = ("flops_per_item", "bytes_per_item")
_KERNEL_BACKENDS = ("cuda", "opencl", "numba")
_BOND_TOLERANCES = ("1e-06 on rates (more under a year) and 2e-06 × price on money", "1e-10, relative above 1")
# The tolerances in fp32 and fp64 of the release whose records don't state theirs.
_UNSTATED_TOLERANCES = {
    "black-scholes": ("1e-06 × scale", "1e-14 × scale"),
    "monte-carlo": ("about 1e-05 × (scale + payoff) on each path", "1e-12 × (scale + payoff) on each path"),
    "bonds": _BOND_TOLERANCES,
    "repo": _BOND_TOLERANCES,
    "greeks": ("1e-06, carried through each formula", "1e-14, carried through each formula"),
    "implied-vol": ("8 machine epsilons × scale / vega",) * 2,
    "binomial": ("(1e-06 + 1e-07 × steps) × scale", "(1e-14 + 5e-16 × steps) × scale"),
}


def unstated_facts(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The details that a record lacks if it was saved before records described their benchmarks."""
    tolerances = _UNSTATED_TOLERANCES.get(columns["benchmark"], ("", ""))
    estimate = {"value": columns["estimate"], "standard_error": columns["standard_error"]}
    return {
        "tolerance": tolerances[columns["precision"] == "fp64"],
        "estimates": {} if columns["estimate"] is None else {"price": estimate},
    }


def has_declared_counts(kernel_source: str, implementation: str, backend: str) -> bool:
    """A benchmark counts the operations of its own kernels, and other code may do more or fewer."""
    if kernel_source == "builtin":
        return backend in _KERNEL_BACKENDS
    return kernel_source == "plugin" and implementation == "default" and backend != "numpy"


def settings_of(text: object) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in str(text or "").split(";") if each)}


def with_added_params(cases: Iterable[CaseResult], known: Iterable[CaseResult]) -> list[CaseResult]:
    """The cases, each given the default of any parameter that it lacks and that one of the `known` cases has."""
    defaults: dict[str, dict[str, str]] = {}
    for benchmark, text in dict.fromkeys(
        (case.benchmark, str(case.details.get("default_params", ""))) for case in known
    ):
        defaults.setdefault(benchmark, {}).update(settings_of(text))

    def completed(case: CaseResult) -> CaseResult:
        params = defaults.get(case.benchmark, {}) | settings_of(case.params)
        return dataclasses.replace(case, params=";".join(f"{name}={params[name]}" for name in sorted(params)))

    return list(map(completed, cases))
