"""finbench devices"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from finbench.backends import BACKENDS, SLOW_TO_ASK
from finbench.cli import console, flags
from finbench.hardware.device import Device


def _traits(device: Device) -> Iterator[str]:
    traits = [f"integrated {device.type}" if device.integrated else device.type, f"{device.platform} {device.driver}"]
    if device.memory_bytes:
        traits.append(f"{device.memory_bytes / 2**30:.3g} GiB")
    yield ", ".join([*traits, " and ".join(device.precisions)])
    if device.compiler:
        yield f"built by {device.compiler}"
    if device.origin:
        yield f"driver {Path(device.library or '').name}, {device.origin}"
    if device.own_builtins:
        yield "mismatched with this CPU; `finbench doctor` tells more"


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    backends: flags.MoreBackends = None,
    compiler: flags.Compiler = None,
    debug: console.Debug = False,
) -> None:
    """List the devices, best first, with the flags that pick each."""
    from finbench.selection.diagnosis import gather
    from finbench.selection.discovery import devices_in, discover_with
    from finbench.selection.refusal import warnings_for
    from finbench.selection.selector import Selector, best, flags_for, ranked

    probes = discover_with(backends or (), compiler)
    devices = ranked(devices_in(probes))
    default = best(devices, Selector())
    if as_json:
        rows = [d.facts() | {"flags": flags_for(d, devices), "default": d == default} for d in devices]
        console.out(json.dumps(rows, indent=2))
    else:
        for device in devices:
            console.out(
                f"{device.id:<12}{device.name}",
                *(f"{'':<12}{line}" for line in _traits(device)),
                f"{'':<12}{flags_for(device, devices)}{'   (the default)' if device == default else ''}",
            )
        asked = {probe.backend for probe in probes}
        if more := [name for name in SLOW_TO_ASK if name not in asked and BACKENDS[name].is_installed()]:
            console.out("", *console.prose(f"For the devices of {', '.join(more)} too, add --backend NAME."))
    named_faults = [f for p in probes if p.backend in SLOW_TO_ASK for f in BACKENDS[p.backend].diagnose(gather(probes))]
    for warning in [*warnings_for([Selector()], [default] if default else [], probes), *named_faults]:
        console.err(*console.prose(f"warning: {warning}"))
