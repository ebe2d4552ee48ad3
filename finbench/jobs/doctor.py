"""Proving that a device works, by running a real kernel on it.

Whatever needs NumPy is imported in a child, or after a child has used it, so that a broken NumPy is a finding.
"""

import contextlib
from collections.abc import Mapping, Sequence

from finbench.backends import worker_environment
from finbench.errors import FinbenchError, ValidationError
from finbench.hardware.device import Device, Feature
from finbench.isolation.child import call_once
from finbench.isolation.serve import report_progress

# A prime, and enough for many work-groups.
OPTIONS = 10_007


def _price_and_check(device: Device) -> None:
    from finbench.benchmarks import BLACK_SCHOLES
    from finbench.jobs.case import Case
    from finbench.spec import Problem

    for precision in device.precisions:
        case = Case(Problem(BLACK_SCHOLES, precision, OPTIONS, BLACK_SCHOLES.defaults, 0), device)
        with case.executor().load(0, OPTIONS) as chunk:
            report_progress("launching", 0)
            chunk.round_trip()
            if failure := chunk.verify().failure:
                raise ValidationError(f"In {precision}, {failure}")


def _prove(device: Device, timeout_s: float) -> FinbenchError | None:
    """What goes wrong, if anything, when a fresh process prices options on the device."""
    try:
        call_once(_price_and_check, device, timeout_s=timeout_s, environment=worker_environment(device))
    except FinbenchError as error:
        return error
    return None


def examine(device: Device, timeout_s: float) -> tuple[FinbenchError | None, Mapping[Feature, tuple[bool, str]]]:
    """What goes wrong on the device, if anything, and the result of each feature's trial."""
    if error := _prove(device, timeout_s):
        return error, {}
    from finbench.jobs.planning.earned_features import trial_results, with_features

    trials = trial_results(device, afresh=True)
    return (_prove(with_features(device), timeout_s) if trials else None), trials


def _registry_warnings() -> Sequence[str]:
    from finbench.benchmarks.registry import registry

    return registry().warnings


def plugin_problems(timeout_s: float) -> Sequence[str]:
    """Why installed plugins don't load. If no benchmark loads at all, each device's test reports the cause."""
    with contextlib.suppress(FinbenchError):
        return call_once(_registry_warnings, timeout_s=timeout_s)
    return ()
