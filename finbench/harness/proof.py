"""Proving that a device works, by running a real kernel on it."""

from finbench.errors import FinbenchError, ValidationError
from finbench.hardware.device import Device
from finbench.isolation.child import call_once
from finbench.isolation.serve import report_progress

# A prime, and enough for many work-groups.
OPTIONS = 10_007


def _price_and_check(device: Device) -> None:
    # Imported here, in the child, so that a broken NumPy is a finding and not the end of the diagnosis.
    from finbench.backends import open_backend
    from finbench.benchmarks.base import Problem
    from finbench.benchmarks.black_scholes import BLACK_SCHOLES
    from finbench.harness.validation import validate_chunk
    from finbench.harness.workspace import Workspace

    report_progress("opening the device", 0)
    backend = open_backend(device)
    for precision in device.precisions:
        problem = Problem(BLACK_SCHOLES, precision, OPTIONS, BLACK_SCHOLES.defaults, 0)
        report_progress("compiling", 0)
        with Workspace(backend, backend.compile(problem, None), problem, OPTIONS) as workspace:
            report_progress("launching", 0)
            workspace.load(0)
            workspace.poison_device()
            workspace.launch()()
            workspace.download()
            if failure := validate_chunk(problem, 0, workspace.inputs, workspace.outputs, "full").failure:
                raise ValidationError(f"In {precision}, {failure}")


def prove(device: Device, timeout_s: float) -> FinbenchError | None:
    """What goes wrong, if anything, when a fresh process prices options on the device."""
    try:
        call_once(_price_and_check, device, timeout_s=timeout_s)
    except FinbenchError as error:
        return error
    return None
