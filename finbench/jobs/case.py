"""One problem on one device, and what measuring it gives."""

import contextlib
import functools
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from finbench.backends import BACKENDS, driver_settings, open_device
from finbench.backends.function import PricerContext
from finbench.engine.chunks import UNSHARED, Sharing
from finbench.engine.executor import Executor, is_built_in
from finbench.engine.overlap import most_slices
from finbench.engine.references import References
from finbench.hardware.device import Device
from finbench.isolation.child import Child
from finbench.isolation.pool import borrow
from finbench.isolation.serve import report_progress
from finbench.spec import Implementation, KernelText, Problem, Shape

_used_several_streams: weakref.WeakSet[Child] = weakref.WeakSet()


@dataclass(frozen=True)
class Case:
    problem: Problem
    device: Device
    validate: str = "auto"
    threads: int | None = None
    # A kernel text to run in place of the implementation's own.
    edited_text: str | None = None
    energy: bool = False
    repeat: int = 1
    # A tuned launch shape.
    shape: Shape | None = None
    implementation_name: str = Implementation.name
    # The first item and the number of them that this process measures, if MPI ranks share the problem.
    span: tuple[int, int] | None = None
    sharing: Sharing = UNSHARED
    # Where the worker writes each item's inputs and outputs, and the suffix that names the format.
    output: tuple[Path, str] | None = None
    # Where this problem's reference outputs are kept for other cases.
    reference_folder: Path | None = None
    # The name of the file that held `edited_text`.
    kernel_file: str | None = None
    build_options: tuple[str, ...] = ()

    @property
    def implementation(self) -> Implementation | None:
        """None if the benchmark has none of that name for the device's backend."""
        if self.device.backend not in BACKENDS:
            return PricerContext.implementation
        known = BACKENDS[self.device.backend].implementations(self.problem.benchmark)
        found = next((each for each in known if each.name == self.implementation_name), None)
        if self.build_options and isinstance(found, KernelText):
            return replace(found, build_options=(*found.build_options, *self.build_options))
        return found

    @contextlib.contextmanager
    def worker(self, for_timing: bool = False) -> Iterator[Child]:
        """The device's child process.

        Once a process has run kernels on several streams, an NVIDIA GPU takes about 0.4 µs longer over each later
        kernel. So a case that uses one stream is never timed in a process that has used several.
        """
        variables = BACKENDS[self.device.backend].thread_variables(self.device, self.threads) if self.threads else {}
        borrowed = functools.partial(borrow, self.device.id, driver_settings(), variables)
        overlaps = self.device.type == "gpu" and most_slices(self.problem, self.problem.size) > 1
        if for_timing and not overlaps:
            with borrowed() as child:
                if child in _used_several_streams:
                    child.close()
        with borrowed() as child:
            if overlaps:
                _used_several_streams.add(child)
            yield child

    def executor(
        self, pricer: PricerContext | None = None, use_processes: bool = True, most_checked: int | None = None
    ) -> Executor:
        """This opens the device, so it belongs in the worker. The last two arguments are for the reference."""
        report_progress("opening the device", 0)
        context = pricer or open_device(self.device, self.threads)
        implementation = pricer.implementation if pricer else self.implementation
        assert implementation
        # Code with its own draws is compared with a distribution, which the usual sample shows well enough.
        is_outside = not (is_built_in(self.problem, implementation, self.edited_text) or implementation.own_draws)
        references = References(
            self.problem, self.validate, self.reference_folder, use_processes, most=most_checked, is_outside=is_outside
        )
        return Executor(context, self.problem, implementation, self.shape, self.edited_text, references, self.sharing)


@dataclass(frozen=True)
class Outcome:
    """A case's row, less what was known before it ran. Only a case that passed has samples."""

    status: str
    reason: str | None = None
    # Values for the record's columns, by name.
    columns: Mapping[str, Any] = field(default_factory=dict)
    samples_s: tuple[float, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    # Why the case's output file is incomplete, if it is.
    output_error: OSError | None = None
    # The reason with values from the user's book. It is shown to the user, and never stored.
    private_reason: str | None = None
