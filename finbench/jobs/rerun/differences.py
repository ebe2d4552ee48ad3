"""How this machine differs from the one in a record."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.records.json_record import this_machine
from finbench.records.reading import Record
from finbench.records.result import CaseResult
from finbench.reporting.escaping import one_line
from finbench.version import VERSION

_LONGEST = 200


def _facts(record: Record, cases: Sequence[CaseResult], devices: Mapping[str, Device]) -> Iterator[tuple[Any, ...]]:
    there, here = record.machine, this_machine()
    for case in cases:
        device = devices[case.device_id]
        yield "finbench", case.finbench_version, VERSION
        yield f"device {case.device_id}", case.device_name, device.name
        yield f"driver of {case.device_id}", f"{case.platform} {case.driver}", f"{device.platform} {device.driver}"
        if device.compiler:
            yield f"compiler of {case.device_id}", case.info.compiler, str(device.compiler)
        if device.port:
            yield f"library hash of {case.device_id}", case.kernel_hash, device.port.hash
        if case.threads and device.type == "cpu":
            yield f"threads of {case.device_id}", case.threads, min(case.threads, usable_cores())
    yield "CPU", there.cpu.brand_raw or "unknown", here.cpu.brand_raw
    yield "usable cores", there.cpu.usable or "unknown", here.cpu.usable
    yield "system", there.system or "unknown", here.system
    yield "system release", there.release or "unknown", here.release
    yield "Python", there.python_version or "unknown", here.python_version
    for name, version in there.packages.items():
        if name != "finbench":
            yield name, version, here.packages.get(name, "not installed")
    for name in sorted({*there.environment, *here.environment}):
        yield f"${name}", there.environment.get(name, "(not set)"), here.environment.get(name, "(not set)")


def differences(record: Record, cases: Sequence[CaseResult], devices: Mapping[str, Device]) -> list[tuple[str, ...]]:
    """Each thing that differs, its value in the record, and its value here. A variable's name starts with `$`."""
    rows = (
        tuple(one_line(cell)[:_LONGEST] for cell in row) for row in _facts(record, cases, devices) if row[1] != row[2]
    )
    return list(dict.fromkeys(rows))
