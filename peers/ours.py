"""finbench's own kernels, in their default shapes, launched in this process so that they are timed as the peers are."""

import contextlib
from collections.abc import Iterator

from finbench.backends import title_of
from finbench.hardware.device import Device
from finbench.jobs.case import Case
from peers.work import Attempt, Work


def name_on(device: Device) -> str:
    return f"finbench {title_of(device.backend)}"


def entries(device: Device, stack: contextlib.ExitStack, work: Work) -> Iterator[Attempt]:
    """The buffers last until the stack closes."""
    executor = stack.enter_context(Case(work.problem, device).executor(use_processes=False))
    executor.load(0, work.size, work.inputs)
    executor.poison()
    yield Attempt(
        name_on(device), executor.start, wait=lambda pending: pending(), verify=lambda: executor.verify().failure
    )
