"""Proving that a device works, by running a real kernel on it."""

from finbench.errors import FinbenchError, ValidationError
from finbench.hardware.device import Device
from finbench.isolation.child import call_once
from finbench.isolation.serve import report_progress

# A prime, and enough for many work-groups.
OPTIONS = 10_007


def _price_and_check(device: Device) -> None:
    # Imported here, in the child, so that a broken NumPy is a finding and not the end of the diagnosis.
    from finbench.benchmarks import BLACK_SCHOLES
    from finbench.jobs.case import Case
    from finbench.spec import Problem

    for precision in device.precisions:
        case = Case(Problem(BLACK_SCHOLES, precision, OPTIONS, BLACK_SCHOLES.defaults, 0), device)
        with case.executor() as executor:
            report_progress("launching", 0)
            executor.load(0, OPTIONS)
            executor.round_trip(poisoned=True)
            if failure := executor.verify().failure:
                raise ValidationError(f"In {precision}, {failure}")


def prove(device: Device, timeout_s: float) -> FinbenchError | None:
    """What goes wrong, if anything, when a fresh process prices options on the device."""
    try:
        call_once(_price_and_check, device, timeout_s=timeout_s)
    except FinbenchError as error:
        return error
    return None
