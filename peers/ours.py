"""finbench's own kernels, in their default shapes, launched in this process so that they are timed as the peers are."""

import contextlib
from collections.abc import Iterator
from typing import Any

from finbench.backends import open_backend
from finbench.hardware.device import Device
from finbench.harness.estimate import from_tiles
from finbench.harness.workspace import Workspace
from finbench.reporting.study import BACKEND_NAMES
from peers.work import Entry, Work


def name_on(device: Device) -> str:
    return f"finbench {BACKEND_NAMES[device.backend]}"


def entries(device: Device, stack: contextlib.ExitStack, work: Work) -> Iterator[Entry]:
    """The buffers last until the stack closes."""
    backend = open_backend(device)
    workspace = stack.enter_context(Workspace(backend, backend.compile(work.problem, None), work.problem, work.size))
    for name, values in work.inputs.items():
        workspace.inputs[name][:] = values
    workspace.upload()
    workspace.poison_device()

    def answers(_: object) -> Any:
        workspace.download()
        if not work.problem.benchmark.estimator:
            return workspace.outputs
        moments = from_tiles(workspace.moments)
        return {"mean": moments.mean, "standard_error": moments.standard_error}

    yield Entry(name_on(device), workspace.launch, answers, lambda pending: pending())
