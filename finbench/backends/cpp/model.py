"""What sets one of the C++ programming models apart from the others."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from finbench.backends.base import Backend
from finbench.hardware.device import Compiler, Device, Probe


@dataclass(frozen=True, kw_only=True)
class Model:
    # The name of its backend, of its dialect in kernels/dialect/ and of its host code in kernels/host/.
    name: str
    title: str
    # The programs to look for, in order; and what to do if there is none.
    usual_compilers: Callable[[], Sequence[str]]
    advice: str
    commands: tuple[str, ...]
    # What turns the model on, for a compiler and for a GPU's architecture, if that is known; and what to link.
    flags: Callable[[Compiler, str | None], Sequence[str]]
    libraries: Callable[[Compiler], Sequence[str]] = lambda compiler: ()
    # Whether the CPU is its only device, and kernels work on the host's arrays.
    is_on_host: bool = False

    def backend(self, **fields: Any) -> Backend:
        return Backend(
            name=self.name,
            title=self.title,
            language=self.name,
            is_installed=lambda: True,
            probe=functools.partial(_probe, self),
            takes_compiler=True,
            module="finbench.backends.cpp.context",
            id_suffix="" if self.is_on_host else r":\d+",
            only_when_named=True,
            reaches_gpus=not self.is_on_host,
            runs_kernels=True,
            first_library=_first_library,
            **fields,
        )


def _first_library(device: Device) -> str | None:
    from finbench.backends.cpp.compiler import own_cpp_library

    return own_cpp_library(device.compiler) if device.compiler else None


def _probe(model: Model, command: str | None) -> Probe:
    from finbench.backends.cpp.probe import probe

    return probe(model, command)
