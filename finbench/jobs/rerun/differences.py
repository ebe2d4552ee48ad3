"""How this machine differs from the one in a record."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.records.json_record import machine_info
from finbench.records.reading import Record
from finbench.records.result import CaseResult
from finbench.reporting.escaping import one_line
from finbench.reporting.series import lookup
from finbench.version import VERSION

_FACTS = {
    "CPU": ("cpu", "brand_raw"),
    "usable cores": ("cpu", "usable"),
    "system": ("system",),
    "system release": ("release",),
    "Python": ("python_version",),
}
_LONGEST = 200


def _all(record: Record, cases: Sequence[CaseResult], devices: Mapping[str, Device]) -> Iterator[tuple[str, Any, Any]]:
    there, here = dict(record.machine), machine_info([])
    for case in cases:
        device = devices[case.device_id]
        yield "finbench", case.finbench_version, VERSION
        yield f"device {case.device_id}", case.device_name, device.name
        yield f"driver of {case.device_id}", f"{case.platform} {case.driver}", f"{device.platform} {device.driver}"
        if case.threads and device.type == "cpu":
            yield f"threads of {case.device_id}", case.threads, min(case.threads, usable_cores())
    for name, keys in _FACTS.items():
        yield name, lookup(there, *keys) or "unknown", lookup(here, *keys)
    for name, version in (there.get("packages") or {}).items():
        if name != "finbench":
            yield name, version, here["packages"].get(name, "not installed")
    variables = there.get("environment") or {}
    for name in sorted({*variables, *here["environment"]}):
        yield f"${name}", variables.get(name, "(not set)"), here["environment"].get(name, "(not set)")


def differences(record: Record, cases: Sequence[CaseResult], devices: Mapping[str, Device]) -> list[tuple[str, ...]]:
    """Each thing that differs, its value in the record, and its value here. A variable's name starts with `$`."""
    rows = (
        tuple(one_line(cell)[:_LONGEST] for cell in row) for row in _all(record, cases, devices) if row[1] != row[2]
    )
    return list(dict.fromkeys(rows))
