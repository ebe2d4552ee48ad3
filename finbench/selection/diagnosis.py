"""From what the system and the backends report, to what is wrong and how to fix it."""

import dataclasses
from collections.abc import Iterator, Sequence

from finbench.backends import BACKENDS, driver_settings
from finbench.hardware.device import Fault, Probe
from finbench.hardware.makers import MAKERS, OWN_RUNTIME
from finbench.hardware.system import Evidence, inspect_system


def gather(probes: Sequence[Probe]) -> Evidence:
    return Evidence(inspect_system(dict(driver_settings())), probes)


def _what_is_seen(evidence: Evidence, maker: str) -> str:
    if empty := evidence.empty_runtimes.get(OWN_RUNTIME[maker]):
        return f"The OpenCL platform {empty} offers no device."
    cards = ", ".join(f"{gpu.address} [{gpu.model}]" for gpu in evidence.system.gpus if gpu.maker == maker)
    return f"No runtime offers the {MAKERS[maker]} GPU{f' at PCI {cards}' if cards else ''}."


def _hiding_variables(evidence: Evidence, maker: str) -> Iterator[Fault]:
    for backend in BACKENDS.values():
        for variable, whose in backend.hiding_variables.items():
            if whose == maker and variable in evidence.system.environment:
                problem = f"{variable}={evidence.system.environment[variable]} may be hiding it."
                yield Fault(backend.name, problem, "Unless a scheduler set that:", (f"unset {variable}",))


def _missing_gpu(evidence: Evidence, maker: str, known: Sequence[Fault]) -> Iterator[Fault]:
    """Why no backend offers this maker's GPU. A backend guesses only where no cause is known."""
    causes = [fault for backend in BACKENDS.values() for fault in backend.gpu_obstacles(evidence, maker)]
    causes += _hiding_variables(evidence, maker)
    if not causes:
        explained = {fault.backend for fault in known if fault.maker == maker}
        guessing = (backend for backend in BACKENDS.values() if backend.name not in explained)
        causes = [fault for backend in guessing for fault in backend.guess_why_no_gpu(evidence, maker)]
    for cause in causes:
        problem = f"{_what_is_seen(evidence, maker)} {cause.problem}".strip()
        yield dataclasses.replace(cause, problem=problem, maker=maker)


def diagnose(evidence: Evidence) -> list[Fault]:
    """Every fault that bears on the backends that were probed."""
    faults = [fault for probe in evidence.probes for fault in (*probe.faults, *probe.unusable)]
    faults += [fault for probe in evidence.probes for fault in BACKENDS[probe.backend].diagnose(evidence)]
    if any(BACKENDS[probe.backend].reaches_gpus for probe in evidence.probes):
        missing = [maker for maker in MAKERS if evidence.shows(maker) and not evidence.offers(maker)]
        faults += [fault for maker in missing for fault in _missing_gpu(evidence, maker, faults)]
    return faults
