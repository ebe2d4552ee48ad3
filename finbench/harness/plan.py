"""From a request to its cases, each on a chosen device."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.benchmarks.base import Benchmark, Problem
from finbench.errors import NoDeviceError
from finbench.hardware.device import BACKENDS, Device, Probe
from finbench.hardware.discovery import devices_in, discover
from finbench.hardware.host import package_version
from finbench.hardware.install import pip
from finbench.hardware.refusal import no_match, warnings_for
from finbench.hardware.selection import Selector, best
from finbench.harness.case import Case
from finbench.harness.request import Request
from finbench.tuning.cache import tuned_shape


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Case]
    chosen: Sequence[Device]
    found: Sequence[Device]
    warnings: Sequence[str]
    # The backends that `all` found no match in.
    left_out: Sequence[str]


def why_not(case: Case) -> str | None:
    """Why the device can't run the case, as far as is known before compiling."""
    device, precision = case.device, case.problem.precision
    if precision in device.precisions:
        return None
    subject = "The numpy backend is the float64 reference, and" if device.backend == "numpy" else device.name
    return f"{subject} has no {precision}. Use --precision {device.precisions[0]}."


def _choose(selectors: Sequence[Selector], optional: Sequence[Selector], probes: Sequence[Probe]) -> list[Device]:
    devices = devices_in(probes)
    chosen = [device for selector in optional if (device := best(devices, selector))]
    if optional and not chosen and not selectors:
        raise NoDeviceError(no_match(Selector(optional[0].platform, optional[0].device), _with_the_rest(probes)))
    for selector in selectors:
        if (device := best(devices, selector)) is None:
            raise NoDeviceError(no_match(selector, _with_the_rest(probes)))
        chosen.append(device)
    return chosen


def _with_the_rest(probes: Sequence[Probe]) -> list[Probe]:
    return [*probes, *discover(name for name in BACKENDS if all(probe.backend != name for probe in probes))]


def _default_precision(benchmark: Benchmark, device: Device) -> str:
    return "fp64" if device.backend == "numpy" else benchmark.default_precision


def choose_devices(
    selectors: Sequence[Selector], optional: Sequence[Selector] = ()
) -> tuple[list[Device], list[Probe]]:
    # A backend that wasn't asked for is left alone, so that its broken driver can't hold up the run.
    probes = discover(name for name in BACKENDS if any(each.may_use(name) for each in (*selectors, *optional)))
    return _choose(selectors, optional, probes), probes


def cases_for(request: Request, devices: Sequence[Device]) -> list[Case]:
    """Repeats are outermost, so that a case's runs are spread over time and meet its drift."""
    cases = []
    for repeat, (benchmark, params), device, precision, size in itertools.product(
        range(1, request.repeats + 1), request.workloads, devices, request.precisions, request.sizes
    ):
        precision = precision or _default_precision(benchmark, device)
        size = size or (request.book.count if request.book else benchmark.default_size)
        problem = Problem(benchmark, precision, size, params, request.seed, request.book)
        shape = tuned_shape(problem, device, request.threads) if request.tuned and not request.edited_text else None
        cases.append(
            Case(problem, device, request.validate, request.threads, request.edited_text, request.energy, repeat, shape)
        )
    return cases


def make_plan(request: Request) -> Plan:
    chosen, probes = choose_devices(request.selectors, request.optional_selectors)
    cases = cases_for(request, chosen)
    reasons = [reason for case in cases if (reason := why_not(case))]
    if len(reasons) == len(cases):
        raise NoDeviceError("\n".join(dict.fromkeys(reasons)))
    warnings = warnings_for([*request.selectors, *request.optional_selectors], chosen, probes)
    if request.energy and (blind := [device.id for device in chosen if device.maker != "nvidia"]):
        warnings.append(f"Energy is measured only on NVIDIA GPUs, so {' and '.join(blind)} will have none.")
    elif request.energy and not package_version("nvidia-ml-py"):
        warnings.append(f"Measuring energy needs NVIDIA's management library:\n    {pip('install', 'nvidia-ml-py')}")
    warnings += request.book.notes if request.book else ()
    left_out = [str(selector.backend) for selector in request.optional_selectors if not best(chosen, selector)]
    return Plan(cases, chosen, devices_in(probes), warnings, left_out)
