"""The hash that some code will have in a record, for a case that never got as far as compiling it."""

import contextlib
from pathlib import Path

from finbench.backends import backend_named
from finbench.backends.python_code import hash_of
from finbench.backends.source import kernel_text, text_hash
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.modules import file_stamp
from finbench.spec import ArrayFunction, Implementation, KernelText, Launcher, NumbaKernels, Problem


def source_hash(problem: Problem, implementation: Implementation | None, device: Device) -> str | None:
    if device.port:
        return device.port.hash
    with contextlib.suppress(InputError, OSError):
        match implementation:
            case KernelText(edited_text=edited):
                language = backend_named(device.backend).language
                return text_hash(edited or kernel_text(problem.benchmark, implementation, language, problem.precision))
            case ArrayFunction(make=make) | Launcher(make=make):
                return hash_of(make)
            case NumbaKernels(source=Path() as file):
                return file_stamp(file)
    return None
