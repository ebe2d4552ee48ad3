"""From a request to its cases, each on a chosen device."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from finbench.backends import BACKENDS, TEXT_BACKENDS, backend_named, implementations_on
from finbench.backends.port.probe import port_device
from finbench.backends.source import as_text
from finbench.errors import InputError, NoDeviceError
from finbench.hardware.device import Device, Probe
from finbench.hardware.sensors import sensors_of
from finbench.jobs.case import Case, Outcome
from finbench.jobs.planning.earned_features import with_features
from finbench.jobs.planning.edited_kernel import EditedKernel
from finbench.jobs.planning.request import Request, check_case_count, check_one_case, registry_with
from finbench.jobs.planning.tuned_shapes import tuned_shape
from finbench.names import suggestion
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
    # Whether the run ends with a ranking of its kernel files.
    is_ranked: bool = False


def why_not(case: Case) -> str | None:
    """Why the device can't run the case, as far as is known before compiling."""
    device, problem, benchmark = case.device, case.problem, case.problem.benchmark
    backend = backend_named(device.backend)
    if device.port and not case.implementation:
        return f"The port {device.port.name} has no {benchmark.name}. It has {', '.join(device.port.benchmarks)}."
    if not case.implementation:
        name = case.implementation_name
        named = "" if name == Implementation.name else f" named {name}"
        able = [each.name for each in BACKENDS.values() if name in (i.name for i in each.implementations(benchmark))]
        advice = f" These backends have one: {', '.join(able)}." if able else ""
        return f"{benchmark.name} has no implementation{named} for {backend.title}.{advice}"
    if reason := case.implementation.why_not(problem):
        return reason
    if problem.precision not in device.precisions:
        subject = f"The {backend.name} backend is the float64 reference, and" if backend.runs_reference else device.name
        return f"{subject} has no {problem.precision}. Use --precision {device.precisions[0]}."
    if case.item_range and case.item_range[1] < problem.size and not benchmark.splittable:
        most = benchmark.most_ranks(problem.params)
        ranks = f"{most} ranks at most" if most > 1 else "1 rank"
        return (
            f"The {problem.size:,} {benchmark.items} of {benchmark.name} depend on one another, so ranks can't take "
            f"{case.item_range[1]:,} each. With these parameters it runs on {ranks}."
        )
    return None


def why_not_as_text(case: Case) -> str | None:
    """Why the case's kernel can't be tuned or printed."""
    if case.implementation and not as_text(case.implementation):
        return f"{case.implementation_name} isn't a kernel text, so it has no launch shape and no source to print."
    return why_not(case)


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
    """The benchmark's default precision, unless the backend itself has only one."""
    return device.precisions[0] if backend_named(device.backend).runs_reference else benchmark.default_precision


def implementation_names(request: Request, benchmark: Benchmark, device: Device) -> Sequence[str]:
    """The implementations to run on the device. There is always one, so a backend with none gets a `skipped` row."""
    if device.port:
        return [device.port.name]
    offered = implementations_on(device, benchmark)
    return request.implementations or [each.name for each in offered] or [Implementation.name]


def refuse_if_none_can_run(cases: Sequence[Case]) -> None:
    if all(reasons := list(map(why_not, cases))):
        raise NoDeviceError("\n".join(dict.fromkeys(map(str, reasons))))


def choose_devices(
    selectors: Sequence[Selector], optional: Sequence[Selector] = ()
) -> tuple[list[Device], list[Probe]]:
    # A backend that wasn't asked for is left alone, so that its broken driver can't hold up the run.
    backends = [name for name in BACKENDS if any(each.may_use(name) for each in (*selectors, *optional))]
    compiler = next((each.compiler for each in (*selectors, *optional)), None)
    probes = discover(backends, compiler)
    return _choose(selectors, optional, probes), probes


def choose_text_devices(request: Request, wanted: str) -> list[Device]:
    """Choose among the devices that compile kernel texts. `wanted` is what an error says that the others lack."""
    selector = (*request.selectors, *request.optional_selectors)[0]
    if any(not any(map(each.may_use, TEXT_BACKENDS)) for each in request.selectors):
        raise InputError(f"That backend has no {wanted}. Name a device of {', '.join(TEXT_BACKENDS)}.")
    if selector.backend is None:
        either = [dataclasses.replace(selector, backend=name) for name in TEXT_BACKENDS if selector.may_use(name)]
        return ranked(choose_devices([], either)[0])[:1]
    optional = [each for each in request.optional_selectors if each.backend in TEXT_BACKENDS]
    return choose_devices(request.selectors, optional)[0]


def _thread_counts(request: Request, device: Device) -> Sequence[int | None]:
    """The numbers of threads to run with. A device that takes no notice of them runs each case once."""
    return request.thread_counts if device.type == "cpu" and device.compute_units > 1 else request.thread_counts[:1]


def _codes(request: Request, problem: Problem, device: Device) -> list[tuple[str, EditedKernel | None]]:
    """What to run on the device: each implementation's name, and any file that takes the place of its text."""
    files = request.kernel_files
    if device.port or not files.usable:
        return [(name, None) for name in implementation_names(request, problem.benchmark, device)]
    own = [each for each in files.usable if (each.backend, each.precision) == (device.backend, problem.precision)]
    built_in = dict.fromkeys(each.implementation for each in own if files.are_ranked)
    return [*((name, None) for name in built_in), *((each.implementation, each) for each in own)]


def _stand_ins(request: Request, chosen: Sequence[Device], first: Case) -> Iterator[Case]:
    """A case for each kernel file that can't be run, so that every file has a row."""
    refusals = {name: Outcome("error", reason) for name, reason in request.kernel_files.refused.items()}
    for kernel in request.kernel_files.usable:
        if all(device.backend != kernel.backend for device in chosen):
            reason = f"It is for {BACKENDS[kernel.backend].title}, which has no matching device here."
            refusals[kernel.file_name] = Outcome("skipped", reason)
    for name, refusal in refusals.items():
        yield Case(first.problem, first.device, request.measuring, kernel_file=name, refusal=refusal)


def cases_for(request: Request, devices: Sequence[Device]) -> list[Case]:
    """A case for each combination. Repeats are outermost, so that a case's runs are spread over time."""
    cases, devices = [], [with_features(device, request.options.portable) for device in devices]
    for repeat, (benchmark, params), device, precision, size in itertools.product(
        range(1, request.repeats + 1), request.workloads, devices, request.precisions, request.sizes
    ):
        precision = precision or _default_precision(benchmark, device)
        default_size = request.default_sizes.get(benchmark.name, benchmark.default_size)
        size = size or (request.book.count if request.book else default_size)
        if size > benchmark.most_size:
            raise InputError(f"{benchmark.name} takes at most {benchmark.most_size:,} {benchmark.items}, not {size:,}.")
        problem = Problem(benchmark, precision, size, params, request.seed, request.book)
        codes = _codes(request, problem, device)
        for threads, (name, kernel) in itertools.product(_thread_counts(request, device), codes):
            case = Case(
                problem,
                device,
                request.measuring,
                threads=threads,
                edited_text=kernel.text if kernel else None,
                repeat=repeat,
                implementation_name=name,
                kernel_file=kernel.file_name if kernel else None,
                build_options=request.build_options if device.backend in TEXT_BACKENDS else (),
            )
            if request.options.tuned and not kernel:
                case = dataclasses.replace(case, shape=tuned_shape(case))
            cases.append(case)
    return cases


def port_devices(request: Request) -> list[Device]:
    devices = [port_device(path, number, request.timeout_s) for number, path in enumerate(request.ports)]
    for library in (device.port for device in devices if device.port):
        known = registry_with(request.options.plugins).benchmarks
        # A benchmark that isn't loaded may have any parameter.
        if all(name in known for name in library.benchmarks):
            names = ["precision", "size", *(each for name in library.benchmarks for each in known[name].defaults)]
            if unknown := next((name for name, _ in library.only if name not in names), None):
                hint = suggestion(unknown, names)
                raise InputError(f"The port {library.name} has {unknown} in `only`, and that is no parameter.{hint}")
    return devices


def make_plan(request: Request) -> Plan:
    chosen, probes = choose_devices(request.selectors, request.optional_selectors)
    chosen += port_devices(request)
    if request.build_options and not any(device.backend in TEXT_BACKENDS for device in chosen):
        raise InputError(f"--build-options is for {', '.join(TEXT_BACKENDS)}, and the device is {chosen[0].id}.")
    cases = cases_for(request, chosen)
    (check_one_case if request.output else check_case_count)(len(cases))
    refuse_if_none_can_run(cases)
    warnings = [*request.warnings, *warnings_for([*request.selectors, *request.optional_selectors], chosen, probes)]
    if request.measuring.energy:
        causes = ((device.id, sensors_of(device).why_no_energy()) for device in chosen)
        warnings += [f"Energy won't be measured on {name}. {cause}" for name, cause in causes if cause]
    warnings += request.book.notes if request.book else ()
    left_out = [
        str(selector.backend) for selector in request.optional_selectors if not best(devices_in(probes), selector)
    ]
    if request.kernel_files.are_ranked:
        cases, left_out = [*_stand_ins(request, chosen, cases[0]), *cases], []
    return Plan(cases, chosen, devices_in(probes), warnings, left_out, request.kernel_files.are_ranked)
