"""finbench source"""

from typing import TYPE_CHECKING, Annotated

import typer

from finbench.backends import BACKENDS, TEXT_BACKENDS
from finbench.cli import console, flags
from finbench.errors import InputError, NoDeviceError
from finbench.names import choose

if TYPE_CHECKING:
    from finbench.hardware.device import Device
    from finbench.jobs.planning.request import Request
    from finbench.spec import Shape


def _on_device(request: "Request") -> tuple["Device", "Shape"]:
    """The device that is selected, with its features, and the shape in which `run` would launch there."""
    from finbench.jobs.planning.plan import cases_for, choose_text_devices, why_not
    from finbench.jobs.planning.tuned_shapes import default_shape

    devices = choose_text_devices(request, "kernel text")
    console.announce((), devices, console.err)
    case = cases_for(request, devices)[0]
    if reason := why_not(case):
        raise NoDeviceError(reason)
    shape = case.shape or default_shape(case)
    most = 1 << ((case.device.max_work_group_size or 1).bit_length() - 1)
    return case.device, shape.with_values(work_group_size=min(shape.work_group_size, most))


def command(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="A name from `finbench list`.")],
    backend: Annotated[str | None, typer.Option(metavar="B", help=" or ".join(TEXT_BACKENDS) + ".")] = None,
    platform: flags.Platform = None,
    device: flags.Device = None,
    precision: Annotated[str | None, typer.Option(metavar="P", help="fp32 or fp64. Default: the benchmark's.")] = None,
    tuned: flags.Tuned = True,
    portable: flags.Portable = False,
    plugins: flags.Plugins = None,
    implementation: Annotated[str | None, typer.Option(metavar="NAME", help="One that a plugin adds.")] = None,
    debug: console.Debug = False,
) -> None:
    """Print a kernel's whole text, ready to compile.

    With --platform or --device it has that device's shape and features. With only --backend it has a GPU's shape.
    """
    from finbench.backends.source import kernel_text, text_implementation
    from finbench.jobs.planning.request import read_request
    from finbench.spec import PRECISIONS

    found, chosen, shape = flags.registry_for(plugins).find(benchmark), None, None
    backend = backend and choose(backend, TEXT_BACKENDS, "kernel language")
    precision = choose(precision or found.default_precision, PRECISIONS, "precision")
    if platform is not None or device is not None:
        request = read_request(
            found.name,
            platform=platform,
            device=device,
            backend=backend,
            precision=precision,
            tuned=tuned,
            portable=portable,
            plugins=plugins,
            implementation=implementation,
        )
        chosen, shape = _on_device(request)
        backend = chosen.backend
    elif portable:
        raise InputError("With --portable, name a device: the text has the native functions that pass its trials.")
    if not backend:
        raise InputError(f"Name a device with --platform or --device, or give --backend {' or '.join(TEXT_BACKENDS)}.")
    language = BACKENDS[backend].language
    text = text_implementation(found, language, implementation)
    console.out_bytes(kernel_text(found, text, language, precision, shape, chosen).encode())
