"""What a run says when the device that was asked for, or a better one than it got, isn't to be had."""

from collections.abc import Sequence

from finbench.backends import BACKENDS, SLOW_TO_ASK
from finbench.hardware.device import Device, Fault, Probe
from finbench.hardware.makers import MAKERS, NAMED_RUNTIMES
from finbench.hardware.system import Evidence
from finbench.names import fold, suggestion
from finbench.selection.diagnosis import diagnose, gather
from finbench.selection.discovery import devices_in
from finbench.selection.selector import PLATFORM_WORDS, Selector, best, flags_for, ranked


def _bears_on(fault: Fault, selector: Selector) -> bool:
    if fault.backend in SLOW_TO_ASK or selector.backend in SLOW_TO_ASK:
        return fault.backend == selector.backend or selector.may_use(fault.backend)
    if selector.maker and fault.maker:
        return fault.maker == selector.maker
    if selector.backend and (maker := BACKENDS[selector.backend].only_maker):
        return fault.maker == maker or fault.backend == selector.backend
    return selector.may_use(fault.backend)


def _plain_cause(selector: Selector, evidence: Evidence) -> str:
    """What to say when nothing is broken."""
    devices = devices_in(evidence.probes)
    word = fold(selector.platform or "")
    parts = [Selector(platform=selector.platform), Selector(device=selector.device), Selector(backend=selector.backend)]
    if any(
        (probe.faults or not probe.installed) and selector.may_use(probe.backend)
        for probe in evidence.probes
        if probe.backend in SLOW_TO_ASK
    ):
        return ""
    if all(best(devices, part) for part in parts):
        return "Each flag matches a device, but no device matches them all."
    if word in BACKENDS and not best(devices, parts[0]):
        return f"No platform's name holds that word. Did you mean --backend {word}?"
    if fold(selector.device or "") in PLATFORM_WORDS and not best(devices, parts[1]):
        return f"--device takes an id or part of a name. Did you mean --platform {selector.device}?"
    if word and word not in PLATFORM_WORDS and not best(devices, parts[0]):
        return (
            f"No platform's name holds that word.{suggestion(word, PLATFORM_WORDS)} Try: {', '.join(PLATFORM_WORDS)}."
        )
    if selector.maker and not best(devices, parts[0]):
        name = MAKERS[selector.maker]
        return (
            f"--platform {word} means a GPU made by {name}, never a CPU, and none was found. For a CPU: --platform cpu."
        )
    if word in NAMED_RUNTIMES and not best(devices, parts[0]):
        return f"The {word} OpenCL runtime isn't installed, or offers no device that can be used."
    match [backend for backend in BACKENDS.values() if selector.may_use(backend.name)]:
        case [only] if only.only_maker and not evidence.offers(only.only_maker, only.name):
            return f"{only.title} needs {only.needs}."
    if selector.device and not best(devices, parts[1]):
        return f"--device takes an id or part of a name.{suggestion(selector.device, [d.id for d in devices])}"
    return "No GPU was found." if word == "gpu" else ""


def no_match(selector: Selector, probes: Sequence[Probe]) -> str:
    evidence = gather(probes)
    devices = ranked(devices_in(probes))
    faults = [str(fault) for fault in diagnose(evidence) if _bears_on(fault, selector)]
    listing = [f"  {device.id:<12}{device.name} ({device.type}): {flags_for(device, devices)}" for device in devices]
    lines = [f"No device matches {selector}.", _plain_cause(selector, evidence), *faults]
    return "\n".join([*filter(None, lines), "", "The devices here are:", *listing, "", "`finbench doctor` tells more."])


def warnings_for(selectors: Sequence[Selector], chosen: Sequence[Device], probes: Sequence[Probe]) -> list[str]:
    """Faults that may have changed the choice. Someone who named a device got it, and needs no warning."""
    if not any(
        selector.may_use(backend) for selector in selectors for backend in BACKENDS if BACKENDS[backend].reaches_gpus
    ):
        return []
    if any(selector.device or fold(selector.platform or "") == "cpu" for selector in selectors):
        return []
    reported = [fault for probe in probes for fault in probe.faults]
    evidence = gather(probes)
    maker = selectors[0].maker
    if not selectors[0].platform and not any(device.type == "gpu" and not device.integrated for device in chosen):
        unusable = [name for name in MAKERS if evidence.shows(name) and not evidence.offers(name)]
        if unusable:
            faults = diagnose(evidence)
            causes = [str(fault) for fault in faults if fault.maker in (None, *unusable)]
            makers = " and an ".join(MAKERS[name] for name in unusable)
            return ["\n".join([f"An {makers} GPU seems to be here, but can't be used.", *causes])]
    # A GPU may be running through OpenCL only because its maker's own backend lacks something.
    for backend in (BACKENDS[probe.backend] for probe in probes):
        if backend.only_maker and maker in (None, backend.only_maker):
            reported += backend.diagnose(evidence)
    return [str(fault) for fault in dict.fromkeys(reported)]
