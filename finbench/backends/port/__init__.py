"""Ports: users' shared libraries, through kernels/port/finbench.h. Each is a device with one implementation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from finbench.backends.base import Backend
from finbench.hardware.device import Device, Fault, PortLibrary

if TYPE_CHECKING:
    from finbench.spec import Benchmark, Implementation


def implementations(library: PortLibrary, benchmark: "Benchmark") -> Sequence["Implementation"]:
    from finbench.backends.port.declaration import Port

    if benchmark.name not in library.benchmarks:
        return []
    return [Port(languages=(BACKEND.language,), name=library.name, only=dict(library.only))]


def _explain(device: Device, message: str) -> Fault | None:
    if device.port and any(word in message for word in ("crashed", "hung", "exited")):
        return Fault(BACKEND.name, f"That process was running the port {device.port.name}, so look there first.")
    return None


BACKEND = Backend(
    name="port",
    title="a port",
    language="port",
    module="finbench.backends.port.context",
    # A port is opened once in each process, so another number of threads takes another process.
    thread_variables=lambda device, threads: {"OMP_NUM_THREADS": str(threads)},
    first_library=lambda device: device.port.path if device.port else None,
    explain=_explain,
)
