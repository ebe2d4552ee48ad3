"""finbench source"""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from finbench.backends import BACKENDS, TEXT_BACKENDS
from finbench.cli import console, flags
from finbench.errors import InputError, NoDeviceError
from finbench.jobs.options import Flag, Options
from finbench.kernels import PORT_HEADER
from finbench.names import choose

if TYPE_CHECKING:
    from finbench.hardware.device import Device
    from finbench.jobs.planning.request import Request
    from finbench.spec import Shape


def _on_device(request: "Request") -> tuple["Device", "Shape"]:
    """The device that is selected, with its features, and the shape in which `run` would launch there."""
    from finbench.jobs.planning.plan import cases_for, choose_text_devices, why_not_as_text
    from finbench.jobs.planning.tuned_shapes import default_shape

    devices = choose_text_devices(request, "kernel text")
    console.announce((), devices, console.err)
    case = cases_for(request, devices)[0]
    if reason := why_not_as_text(case):
        raise NoDeviceError(reason)
    shape = case.shape or default_shape(case)
    most = 1 << ((case.device.max_work_group_size or 1).bit_length() - 1)
    return case.device, shape.with_values(work_group_size=min(shape.work_group_size, most))


@flags.taking(
    *("platform", "device", "compiler", "tuned", "portable", "plugins"),
    backend=Flag("B", f"One of {', '.join(TEXT_BACKENDS)}."),
    precision=Flag("P", "fp32 or fp64. Default: the benchmark's."),
    implementation=Flag("NAME", "One that a plugin adds."),
)
def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    options: Options,
    debug: console.Debug = False,
) -> None:
    """Print a kernel's whole text, ready to compile.

    With --platform or --device it has that device's shape and features. With only --backend it has a usual shape.
    `finbench source finbench.h` prints the header for a port.
    """
    from finbench.backends.source import kernel_text, text_implementation
    from finbench.jobs.planning.request import read_request
    from finbench.spec import PRECISIONS

    if benchmark == PORT_HEADER.name:
        console.out_bytes(PORT_HEADER.read_bytes())
        return
    found, chosen, shape = flags.registry_for(options.plugins).find(benchmark), None, None
    backend = choose(options.backend, TEXT_BACKENDS, "kernel language") if options.backend else None
    precision = choose(options.precision or found.default_precision, PRECISIONS, "precision")
    if options.platform is not None or options.device is not None or options.compiler is not None:
        request = read_request(found.name, dataclasses.replace(options, backend=backend, precision=precision))
        chosen, shape = _on_device(request)
        backend = chosen.backend
    elif options.portable:
        raise InputError("With --portable, name a device: the text has the native functions that pass its trials.")
    if not backend:
        raise InputError(f"Name a device with --platform or --device, or a --backend: {', '.join(TEXT_BACKENDS)}.")
    language = BACKENDS[backend].language
    text = text_implementation(found, language, str(options.implementation or "") or None)
    console.out_bytes(kernel_text(found, text, language, precision, shape, chosen).encode())
