"""The backends. Each is imported only when a device needs it, because importing one loads its driver."""

import functools
import importlib
from typing import cast

from finbench.backends.base import Backend
from finbench.hardware.device import Device


@functools.cache
def open_backend(device: Device, threads: int | None = None) -> Backend:
    """The open device, kept with its compiled kernels for the life of the process."""
    module = importlib.import_module(f"finbench.backends.{device.backend}")
    return cast(Backend, module.open_device(device, threads))
