"""From a record to a run of the same cases.

A record may come from a stranger. Its cases are read as a user's arguments would be; its command is never run, its
variables are never set, and code in it is compiled only if the user says so.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from finbench.backends import BACKENDS
from finbench.backends.source import as_text, text_hash
from finbench.benchmarks.registry import Registry
from finbench.errors import InputError, NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.jobs.case import Case
from finbench.jobs.options import Options
from finbench.jobs.planning.edited_kernel import EditedKernel, name_of, parse_edited_kernel, read_edited_kernel
from finbench.jobs.planning.kernel_files import KernelFiles
from finbench.jobs.planning.plan import Plan, cases_for, choose_devices, port_devices, refuse_if_none_can_run
from finbench.jobs.planning.request import Request, check_case_count, read_paths, read_request, registry_with
from finbench.jobs.planning.tuned_shapes import axes_of, default_shape
from finbench.jobs.run.runner import Runner
from finbench.names import choose
from finbench.records.comparison import grouped
from finbench.records.privacy import CUT, book_flags
from finbench.records.reading import Record
from finbench.records.result import CaseResult
from finbench.records.traits import build_options_of
from finbench.reporting.methods import record_commands
from finbench.reporting.series import code_title, is_port, plugin_name
from finbench.reporting.text import counted, first_few
from finbench.selection.discovery import check_compiler, devices_in
from finbench.selection.selector import Selector, ranked


def _check_code(record: Record, cases: Sequence[CaseResult], given: Options, allow_code: bool) -> None:
    is_moved = any((given.backend, given.device, given.compiler))
    if not is_moved and (command := next(filter(None, (case.info.compiler_command for case in cases)), None)):
        raise InputError(
            f"{record.path} was built with the compiler `{command}`. A record's command is never run, so "
            "give one yourself, with --compiler."
        )
    recorded = [options for options in dict.fromkeys(map(build_options_of, cases)) if options]
    if given.build_options is not None and len(recorded) != 1:
        raise InputError(f"--build-options replaces a record's one set of them, and {record.path} has {len(recorded)}.")
    if given.build_options is None and (cut := [options for options in recorded if CUT in options]):
        raise InputError(
            f"{record.path} has the build options {cut[0]}, with a folder or a name left out. Give them in full with "
            "--build-options."
        )
    held = [f"the build options {options}" for options in recorded if given.build_options is None]
    if record.machine.kernel_text and not given.kernel:
        held.insert(0, "a kernel's text, in machine_info.kernel_text")
    if record.machine.kernel_texts.keys() - set(map(name_of, read_paths(given.kernel, "kernel"))):
        held.insert(0, "kernels' texts, in machine_info.kernel_texts")
    if held and not allow_code:
        raise InputError(
            f"{record.path} holds {' and '.join(held)}. Such code can do anything on this machine, so read it first. "
            "If you trust it, add --allow-code."
        )


def _kernels(record: Record, cases: Sequence[CaseResult], known: Registry, given: Options) -> dict[str, EditedKernel]:
    """The kernel for each of the record's files, by that file's name. A user's file replaces the one of its name."""
    files = grouped((case for case in cases if case.kernel_source == "file"), lambda case: case.kernel_file or "")
    paths, kernels = read_paths(given.kernel, "kernel"), {}
    if paths and not files:
        raise InputError(f"{record.path} has no case from a kernel file, so --kernel has no use.")
    replacements = dict(zip(files if len(files) == len(paths) == 1 else map(name_of, paths), paths, strict=True))
    if unknown := replacements.keys() - files.keys():
        raise InputError(f"{record.path} has no kernel file called {min(unknown)}. It has {first_few(files)}.")
    # Any --kernel stands for a lone `kernel_text`, which so needs no --allow-code. It must never serve a second file.
    lone_text = record.machine.kernel_text if len(files) == 1 else None
    for file_name, edited in files.items():
        case, text = edited[0], record.machine.kernel_texts.get(file_name, lone_text)
        if len({(each.benchmark, each.backend, each.precision) for each in edited}) > 1:
            raise InputError(f"{record.path} is a damaged record: one kernel file has cases of several kinds.")
        benchmark, name = known.find(case.benchmark), case.implementation or None
        if file_name in replacements:
            kernel = read_edited_kernel(replacements[file_name], benchmark, name)
        elif not text:
            raise InputError(
                f"{record.path} is of a kernel file, and doesn't hold its text. Give the file with --kernel."
            )
        elif any(each.kernel_hash not in (None, text_hash(text)) for each in edited):
            raise InputError(f"The kernel's text in {record.path} isn't the one that it timed: their hashes differ.")
        else:
            kernel = parse_edited_kernel(text, file_name or "the record's", benchmark, name)
        if (kernel.backend, kernel.precision) != (case.backend, case.precision):
            raise InputError(
                f"The kernel is {kernel.backend} in {kernel.precision}, and its cases "
                f"{case.backend} in {case.precision}."
            )
        kernels[file_name] = kernel
    return kernels


def _port_for(case: CaseResult, ports: Sequence[Device]) -> Device:
    """The library that has the case's hash, or failing that, its name and programming model."""
    same_file = (each for each in ports if each.port and each.port.hash == case.kernel_hash)
    same_name = (
        each for each in ports if each.port and (each.port.name, each.platform) == (case.implementation, case.platform)
    )
    if not (found := next(same_file, None) or next(same_name, None)):
        raise InputError(
            f"The record timed the port {code_title(case)}. Give its library, {case.info.port_file}, with --port."
        )
    return found


def _devices(
    cases: Sequence[CaseResult], selector: Selector, compiler: str | None, ports: Sequence[Device]
) -> tuple[dict[str, Device], list[Device]]:
    """The device here for each of the record's device ids, and every device that was found.

    With no selector that is the same device if it is here, and otherwise the best of the same backend and type.
    """
    chosen, found = {}, []
    for case in {case.device_id: case for case in cases}.values():
        if is_port(case):
            chosen[case.device_id] = _port_for(case, ports)
            continue
        wanted = (
            selector if selector.backend or selector.device else dataclasses.replace(selector, backend=case.backend)
        )
        if selector == Selector() and case.device_type in ("gpu", "cpu"):
            wanted = dataclasses.replace(wanted, platform=case.device_type)
        try:
            (best,), probes = choose_devices([dataclasses.replace(wanted, compiler=compiler)])
        except NoDeviceError as error:
            advice = "To run its cases on another device, name that with --backend, --platform or --device."
            raise NoDeviceError(
                f"The record is from {case.device_name} ({case.device_id}). {advice}\n{error}"
            ) from error
        found += devices_in(probes)
        same = (
            each
            for each in ranked(devices_in(probes))
            if selector == Selector()
            and (each.backend, each.name, each.platform) == (case.backend, case.device_name, case.platform)
        )
        chosen[case.device_id] = min(same, key=lambda each: each.id != case.device_id, default=best)
    return chosen, list(dict.fromkeys(found))


class Rerunner(Runner):
    def __init__(self, record: Record, given: Options, allow_code: bool, command: Sequence[str]) -> None:
        """`given` has the options that the user adds to the record's, or replaces them with."""
        self._record, self._given = record, given
        # In the order in which they ran, as near as their times tell.
        ran = [case for case in record.cases if not case.info.refused]
        ordered = sorted(ran, key=lambda case: (case.repeat, case.timestamp))
        self.recorded = [case for case in ordered if case.backend in BACKENDS or is_port(case)]
        self._left_out = len(ran) - len(self.recorded)
        self._check(allow_code)
        self._kernels = _kernels(record, self.recorded, registry_with(given.plugins), given)
        booked = [case for case in self.recorded if case.info.input]
        self._book = self._read_book(booked) if booked or given.input else None
        self._requests = list(map(self._request_for, self.recorded))
        first = dataclasses.replace(
            self._requests[0],
            kernel_files=KernelFiles(list(self._kernels.values())),
            repeats=max(case.repeat for case in self.recorded),
            thread_counts=list({case.info.swept_threads: case.threads for case in self.recorded}.values()),
        )
        super().__init__(first, command)

    def _check(self, allow_code: bool) -> None:
        record = self._record
        if not self.recorded:
            raise InputError(f"{record.path} has only cases of a backend that isn't here, such as pytest's pricers.")
        if any(case.ranks > 1 for case in self.recorded):
            commands = "".join(f"\n    {command}" for command in record_commands(record))
            raise InputError(f"{record.path} is of an MPI job, which needs a launcher. It says that it ran:{commands}")
        check_case_count(len(self.recorded))
        _check_code(record, self.recorded, self._given, allow_code)

    def _read_book(self, cases: Sequence[CaseResult]) -> Any:
        path, given = self._record.path, self._given
        if not cases:
            raise InputError(f"{path} has no case from a file of rows, so --input has no use.")
        flags = " ".join(book_flags(self._record.machine.command or ()))
        how = f"the flags that it was read with: {flags}" if flags else "any flags that it was read with."
        if not given.input:
            name = next(case.info.input.name for case in cases if case.info.input)
            raise InputError(
                f"{path} timed the rows of {name}, which it doesn't hold. Give that file with --input, and {how}"
            )
        book = read_request(cases[0].benchmark, Options(input=given.input, plugins=given.plugins, **given.reading)).book
        if not book or any(case.settings.get("dataset") != book.dataset for case in cases):
            raise InputError(
                f"{given.input} doesn't give the rows that {path} timed. It needs the same values, and {how}"
            )
        return book

    def _request_for(self, case: CaseResult) -> Request:
        book = self._book if case.info.input else None
        recorded, given = build_options_of(case), self._given
        options = Options(
            params={name: value for name, value in case.settings.items() if not (book and name == "dataset")},
            precision=case.precision,
            size=case.size,
            seed=case.seed,
            validate=case.info.validate,
            tolerance=case.info.tolerance_factor,
            threads=min(case.threads, usable_cores()) if case.threads else None,
            sustain=case.info.sustained.seconds if case.info.sustained else None,
            energy=bool(case.energy_j_per_item),
            latency=bool(case.latency_p50_s),
            tuned=False,
            portable=case.info.portable,
            implementation=plugin_name(case) or "default",
            build_options=given.build_options if recorded and given.build_options is not None else recorded,
            label=case.label if given.label is None else given.label,
            timeout=given.timeout,
            plugins=given.plugins,
            results=given.results,
        )
        try:
            request = read_request(case.benchmark, options)
        except InputError as error:
            advice = " It came from a plugin: install that, or give --plugin." if case.kernel_source == "plugin" else ""
            raise InputError(f"Can't repeat {case.benchmark} from {self._record.path}. {error}{advice}") from None
        if request.workloads[1:]:
            raise InputError(f"{self._record.path} is a damaged record: a case of {case.benchmark} names several.")
        ((benchmark, values),) = request.workloads
        return dataclasses.replace(
            request,
            workloads=[(benchmark, {**values, "dataset": book.dataset} if book else values)],
            book=book,
            kernel_files=KernelFiles([self._kernels[case.kernel_file or ""]] if case.kernel_source == "file" else []),
        )

    def _case(self, recorded: CaseResult, request: Request, device: Device) -> Case:
        if any(device.backend != kernel.backend for kernel in request.kernel_files.usable):
            raise InputError(f"The record's kernel is for {recorded.backend}, so it can't run on {device.id}.")
        (case,) = cases_for(request, [device])
        case = dataclasses.replace(case, repeat=recorded.repeat, threads=case.threads if device.type == "cpu" else None)
        is_same = (device.name, device.backend) == (recorded.device_name, recorded.backend)
        if recorded.info.tuned and is_same and as_text(case.implementation):
            shape, axes = recorded.info.launch_shape, axes_of(case)
            if all(shape.get(name) in values for name, values in axes.items()):
                return dataclasses.replace(case, shape=default_shape(case).with_values(**{n: shape[n] for n in axes}))
        return case

    def _make_plan(self) -> Plan:
        given = self._given
        backend = choose(given.backend, BACKENDS, "backend") if given.backend else None
        ports = port_devices(dataclasses.replace(self._request, ports=read_paths(given.ports, "A port")))
        selector = Selector(given.platform, given.device, backend)
        self.devices, found = _devices(self.recorded, selector, given.compiler, ports)
        check_compiler(given.compiler, (each.backend for each in self.devices.values() if not each.port))
        cases = [
            self._case(recorded, request, self.devices[recorded.device_id])
            for recorded, request in zip(self.recorded, self._requests, strict=True)
        ]
        refuse_if_none_can_run(cases)
        warnings = list(self._request.warnings)
        if self._record.is_cut_short:
            warnings.append("The record's run was cut short, so only the cases that it finished are repeated.")
        if left_out := self._left_out:
            warnings.append(
                f"Left out: {counted(left_out, 'case')} of a backend that isn't here, such as pytest's pricers."
            )
        return Plan(cases, list(dict.fromkeys(self.devices.values())), found, warnings, [], len(self._kernels) > 1)
