"""Bringing a case that an earlier release stored up to the current schema. Readers see only the result.

Schema 1 held parameters as text, and gained fields from one release to the next.
"""

import re
from typing import Any, Literal

import msgspec

from finbench.backends import backend_named
from finbench.backends.source import text_hash
from finbench.hardware.makers import runtime_of
from finbench.records.decoding import decode
from finbench.records.info import MachineInfo
from finbench.records.result import SCHEMA_VERSION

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


class _Schema1Case(msgspec.Struct):
    """The fields that the migration reads."""

    schema_version: Literal[1]
    benchmark: str
    precision: str
    params: str
    kernel_source: str
    backend: str
    device_id: str
    platform: str
    default_params: str = ""
    compiler: str | None = None
    estimate: float | None = None
    standard_error: float | None = None


class _Schema1Device(msgspec.Struct):
    id: str | None = None
    integrated: bool | None = None


def _settings(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in text.split(";") if each)}


def migrate(fields: dict[str, Any], machine: MachineInfo, place: str) -> dict[str, Any]:
    """A case's `extra_info` in the current form. Its `schema_version` stays as it was stored."""
    if fields["schema_version"] == SCHEMA_VERSION:
        return fields
    old = decode(fields, _Schema1Case, place)
    devices = decode(list(machine.devices), list[_Schema1Device], "machine_info.devices")
    # Each of these stands in only where the record has no such field.
    implied: dict[str, Any] = {
        "tolerance": _UNSTATED_TOLERANCES.get(old.benchmark, ("", ""))[old.precision == "fp64"],
        "integrated": next((device.integrated for device in devices if device.id == old.device_id), None),
    }
    if old.estimate is not None:
        implied["estimates"] = {"price": {"value": old.estimate, "standard_error": old.standard_error}}
    if old.compiler is not None:
        implied["compiler_settings"] = backend_named(old.backend).compiler_settings(
            runtime_of(old.platform), machine.environment
        )
    if old.kernel_source == "file":
        if named := re.search(r"(?:^|\0)--kernel[=\0]([^\0]+)", "\0".join(machine.command or ())):
            implied["kernel_file"] = named[1]
        if machine.kernel_text:
            # A kernel that didn't compile had no hash.
            implied["kernel_hash"] = text_hash(machine.kernel_text)
    return implied | fields | {"params": _settings(old.params), "default_params": _settings(old.default_params)}
