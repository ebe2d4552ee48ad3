"""One case on a device that is already chosen, or through a user's function in this process."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

from finbench.backends.function import PricerContext
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.jobs.planning.plan import cases_for, choose_devices, implementation_names
from finbench.jobs.planning.request import read_request
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from finbench.jobs.run.runner import outcome_of
from finbench.records.result import CaseResult
from finbench.records.store import new_run_id

_process_run_id = functools.cache(new_run_id)


def run_single(
    name: str, target: Device | str | Callable[..., Any], own_draws: bool = False, **settings: Any
) -> CaseResult:
    """`target` is a device, what `--device` takes, or a pricer, whose own exceptions pass through."""
    request = read_request(name, device=target if isinstance(target, str) else None, **settings)
    for warning in request.warnings:
        warnings.warn(warning, stacklevel=3)
    pricer = None
    if own_draws and isinstance(target, str | Device):
        raise InputError("own_draws is for a pricer. An implementation declares it for itself.")
    if isinstance(target, str):
        target = choose_devices(request.selectors, request.optional_selectors)[0][0]
    elif not isinstance(target, Device):
        pricer = PricerContext(target, own_draws)
        target = pricer.device
    names = implementation_names(request, request.workloads[0][0], target)
    case, *others = cases_for(
        dataclasses.replace(request, implementations=request.implementations or names[:1]), [target]
    )
    if others:
        raise InputError("A test times one case. To time several, parametrise it.")
    outcome = measure(case, pricer) if pricer else outcome_of(case, request)[0]
    return make_row(_process_run_id(), request.label, case, outcome)
