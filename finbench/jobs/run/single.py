"""One case on a device that is already chosen, or through a user's function in this process."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

from finbench.backends.pricer import Pricer
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.jobs.options import Options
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
    """Run one case on `target`: a device, what `--device` takes, or a pricer, whose own exceptions pass through."""
    request = read_request(
        name, Options(device=target if isinstance(target, str) else None, **settings), from_python=True
    )
    for warning in request.warnings:
        warnings.warn(warning, stacklevel=3)
    ((benchmark, params), *other_workloads), pricer = request.workloads, None
    if own_draws and isinstance(target, str | Device):
        raise InputError("own_draws is for a pricer. An implementation declares it for itself.")
    if isinstance(target, str):
        target = choose_devices(request.selectors, request.optional_selectors)[0][0]
    elif not isinstance(target, Device):
        pricer = Pricer(function=target, own_draws=own_draws)
        benchmark, target = dataclasses.replace(benchmark, implementations=(pricer,)), pricer.device
        request = dataclasses.replace(request, workloads=[(benchmark, params), *other_workloads], implementations=())
    names = implementation_names(request, benchmark, target)
    case, *others = cases_for(
        dataclasses.replace(request, implementations=request.implementations or names[:1]), [target]
    )
    if others:
        raise InputError("A test times one case. To time several, parametrise it.")
    outcome = measure(case) if pricer else outcome_of(case, request)[0]
    return make_row(_process_run_id(), request.label, case, outcome)
