"""From a request to its cases, each on a chosen device."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.backends import BACKENDS, TEXT_BACKENDS
from finbench.errors import InputError, NoDeviceError
from finbench.hardware.device import Device, Probe
from finbench.hardware.sensors import sensors_of
from finbench.jobs.case import Case
from finbench.jobs.planning.earned_features import with_features
from finbench.jobs.planning.request import Request, check_case_count, check_one_case
from finbench.jobs.planning.tuned_shapes import tuned_shape
from finbench.selection.discovery import USUAL_BACKENDS, devices_in, discover
from finbench.selection.refusal import no_match, warnings_for
from finbench.selection.selector import Selector, best, ranked
from finbench.spec import Benchmark, Implementation, Problem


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
    device, problem, benchmark = case.device, case.problem, case.problem.benchmark
    backend = BACKENDS[device.backend]
    if not case.implementation:
        name = "" if case.implementation_name == Implementation.name else f" named {case.implementation_name}"
        able = [
            n
            for n, b in BACKENDS.items()
            if any(i.name == case.implementation_name for i in b.implementations(benchmark))
        ]
        return f"{benchmark.name} has no implementation{name} for {backend.title}." + (
            f" Use --backend {' or '.join(able)}." * bool(able)
        )
    if problem.precision not in device.precisions:
        subject = backend.precision_limit or device.name
        return f"{subject} has no {problem.precision}. Use --precision {device.precisions[0]}."
    if case.span and case.span[1] < problem.size and not benchmark.splittable:
        most = benchmark.most_ranks(problem.params)
        return (
            f"The {problem.size:,} {benchmark.items} of {benchmark.name} depend on one another, so ranks can't take "
            f"{case.span[1]:,} each. With these parameters it runs on {most} rank{'s at most' * (most > 1)}."
        )
    return None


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
    return [*probes, *discover(name for name in USUAL_BACKENDS if all(probe.backend != name for probe in probes))]


def _default_precision(benchmark: Benchmark, device: Device) -> str:
    """The benchmark's, unless the backend itself has only one."""
    is_fixed = device.backend in BACKENDS and BACKENDS[device.backend].precision_limit
    return device.precisions[0] if is_fixed else benchmark.default_precision


def implementation_names(request: Request, benchmark: Benchmark, device: Device) -> Sequence[str]:
    """Those to run on the device. There is always one, so that a backend that has none gets a `skipped` row."""
    offered = BACKENDS[device.backend].implementations(benchmark) if device.backend in BACKENDS else []
    return request.implementations or [each.name for each in offered] or [Implementation.name]


def refuse_if_none_can_run(cases: Sequence[Case]) -> None:
    if all(reasons := list(map(why_not, cases))):
        raise NoDeviceError("\n".join(dict.fromkeys(map(str, reasons))))


def choose_devices(
    selectors: Sequence[Selector], optional: Sequence[Selector] = ()
) -> tuple[list[Device], list[Probe]]:
    # A backend that wasn't asked for is left alone, so that its broken driver can't hold up the run.
    probes = discover(name for name in BACKENDS if any(each.may_use(name) for each in (*selectors, *optional)))
    return _choose(selectors, optional, probes), probes


def choose_text_devices(request: Request, wanted: str) -> list[Device]:
    """Among those that compile kernel texts. `wanted` is what the others lack."""
    selector = (*request.selectors, *request.optional_selectors)[0]
    if any(not any(map(each.may_use, TEXT_BACKENDS)) for each in request.selectors):
        raise InputError(f"That backend has no {wanted}. Name a CUDA or OpenCL device.")
    if selector.backend is None:
        either = [dataclasses.replace(selector, backend=name) for name in TEXT_BACKENDS]
        return ranked(choose_devices([], either)[0])[:1]
    optional = [each for each in request.optional_selectors if each.backend in TEXT_BACKENDS]
    return choose_devices(request.selectors, optional)[0]


def _thread_counts(request: Request, device: Device) -> Sequence[int | None]:
    """A device that takes no notice of them runs each case once."""
    return request.thread_counts if device.type == "cpu" and device.compute_units > 1 else request.thread_counts[:1]


def cases_for(request: Request, devices: Sequence[Device]) -> list[Case]:
    """Repeats are outermost, so that a case's runs are spread over time and meet its drift."""
    cases, devices = [], [with_features(device, request.portable) for device in devices]
    for repeat, (benchmark, params), device, precision, size in itertools.product(
        range(1, request.repeats + 1), request.workloads, devices, request.precisions, request.sizes
    ):
        precision = precision or _default_precision(benchmark, device)
        size = size or (request.book.count if request.book else benchmark.default_size)
        if size > benchmark.most_size:
            raise InputError(f"{benchmark.name} takes at most {benchmark.most_size:,} {benchmark.items}, not {size:,}.")
        problem = Problem(benchmark, precision, size, params, request.seed, request.book)
        text, file_name = (request.kernel.text, request.kernel.file_name) if request.kernel else (None, None)
        names = implementation_names(request, benchmark, device)
        for threads, name in itertools.product(_thread_counts(request, device), names):
            case = Case(
                *(problem, device, request.validate, threads, text, request.energy, repeat),
                implementation_name=name,
                kernel_file=file_name,
                build_options=request.build_options if device.backend in TEXT_BACKENDS else (),
            )
            cases.append(dataclasses.replace(case, shape=tuned_shape(case)) if request.tuned and not text else case)
    return cases


def make_plan(request: Request) -> Plan:
    chosen, probes = choose_devices(request.selectors, request.optional_selectors)
    if request.build_options and not any(device.backend in TEXT_BACKENDS for device in chosen):
        raise InputError(f"--build-options is for {' and '.join(TEXT_BACKENDS)}, and the device is {chosen[0].id}.")
    cases = cases_for(request, chosen)
    (check_one_case if request.output else check_case_count)(len(cases))
    refuse_if_none_can_run(cases)
    warnings = [*request.warnings, *warnings_for([*request.selectors, *request.optional_selectors], chosen, probes)]
    if request.energy:
        causes = ((device.id, sensors_of(device).why_no_energy()) for device in chosen)
        warnings += [f"Energy won't be measured on {name}. {cause}" for name, cause in causes if cause]
    warnings += request.book.notes if request.book else ()
    left_out = [str(selector.backend) for selector in request.optional_selectors if not best(chosen, selector)]
    return Plan(cases, chosen, devices_in(probes), warnings, left_out)
