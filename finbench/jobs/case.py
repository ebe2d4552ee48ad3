"""One problem on one device, and what measuring it gives."""

import contextlib
import functools
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finbench.backends import backend_named, driver_settings, implementations_on, open_device, worker_environment
from finbench.backends.cpp.compiler import changes_the_code
from finbench.engine import memory
from finbench.engine.allowance import Allowance
from finbench.engine.executor import Executor
from finbench.engine.memory import UNSHARED, Sharing
from finbench.engine.overlap import most_slices
from finbench.engine.references import References
from finbench.hardware.device import Device
from finbench.isolation.child import Child
from finbench.isolation.pool import borrow
from finbench.isolation.serve import report_progress
from finbench.jobs.options import Measuring
from finbench.records.info import CaseInfo
from finbench.spec import Implementation, Problem, Shape

_used_several_streams: weakref.WeakSet[Child] = weakref.WeakSet()


@dataclass(frozen=True)
class Case:
    problem: Problem
    device: Device
    measuring: Measuring = field(default_factory=Measuring)
    threads: int | None = None
    # A kernel text to run in place of the implementation's own.
    edited_text: str | None = None
    repeat: int = 1
    # A tuned launch shape.
    shape: Shape | None = None
    implementation_name: str = Implementation.name
    # The first item and the number of them that this process measures, if MPI ranks share the problem.
    item_range: tuple[int, int] | None = None
    sharing: Sharing = UNSHARED
    # Where the worker writes each item's inputs and outputs, and the suffix that names the format.
    output: tuple[Path, str] | None = None
    # Where this problem's reference outputs are kept for other cases.
    reference_folder: Path | None = None
    # The name of the file that held `edited_text`.
    kernel_file: str | None = None
    build_options: tuple[str, ...] = ()
    # The outcome of a kernel file that can't be run at all. Such a case only stands in for it, so that it has a row.
    refusal: "Outcome | None" = None

    @property
    def _declared(self) -> Implementation | None:
        known = implementations_on(self.device, self.problem.benchmark)
        return next((each for each in known if each.name == self.implementation_name), None)

    @property
    def implementation(self) -> Implementation | None:
        """As this case runs it. None if the benchmark has none of that name for the device's backend."""
        declared = self._declared
        return declared and declared.adjusted(self.shape, self.edited_text, self.build_options)

    @property
    def kernel_source(self) -> str:
        """Where its code is from, in a record's words."""
        if self.device.port:
            return "port"
        if self.refusal or ((implementation := self.implementation) and implementation.is_users_own):
            return "file"
        is_plugins = self.problem.benchmark.is_plugin or self.implementation_name != Implementation.name
        return "plugin" if is_plugins else "builtin"

    @property
    def is_built_in(self) -> bool:
        """Whether finbench vouches for the code. Any other code gets further checks."""
        # A macro among the options can change the code as much as an edit can.
        compiler = self.device.compiler
        if self.build_options or self.device.port or (compiler and changes_the_code(" ".join(compiler.flags))):
            return False
        # A backend's own implementation, such as the reference, is finbench's even for a plugin's benchmark.
        return self.kernel_source == "builtin" or self._declared not in self.problem.benchmark.implementations

    @contextlib.contextmanager
    def worker(self, for_timing: bool = False) -> Iterator[Child]:
        """The device's child process.

        Once a process has run kernels on several streams, an NVIDIA GPU takes about 0.4 µs longer over each later
        kernel. So a case that uses one stream is never timed in a process that has used several.
        """
        # No two compilers' runtimes share a process, and nor do two ports, or two builds of one.
        settings = (*driver_settings(), *filter(None, (self.device.compiler, self.device.port)))
        borrowed = functools.partial(borrow, self.device.id, settings, worker_environment(self.device, self.threads))
        overlaps = self.device.type == "gpu" and most_slices(self.problem, self.problem.size) > 1
        if for_timing and not overlaps:
            with borrowed() as child:
                if child in _used_several_streams:
                    child.close()
        with borrowed() as child:
            if overlaps:
                _used_several_streams.add(child)
            if prepare := backend_named(self.device.backend).prepare_worker:
                child.call(prepare)
            yield child

    def executor(self, use_processes: bool = True, most_checked: int | None = None) -> Executor:
        """This opens the device, so it belongs in the worker. The arguments are for the reference."""
        report_progress("opening the device", 0)
        context, implementation = open_device(self.device, self.threads), self.implementation
        assert implementation
        # Code with its own draws is compared with a distribution, which the usual sample shows well enough.
        is_outside = not (self.is_built_in or implementation.own_draws)
        references = References(
            self.problem,
            self.measuring.validate,
            self.reference_folder,
            use_processes,
            most=most_checked,
            is_outside=is_outside,
        )
        room_bytes = memory.room_for_scratch(context, self.sharing)
        allowance = Allowance(float(self.measuring.tolerance))
        return Executor(
            context, self.problem, implementation, references, self.is_built_in, self.sharing, room_bytes, allowance
        )


@dataclass(frozen=True)
class Outcome:
    """A case's row, less what was known before it ran. Only a case that passed or is inexact has samples."""

    status: str
    reason: str | None = None
    # Values for the record's columns, by name.
    columns: Mapping[str, Any] = field(default_factory=dict)
    samples_s: tuple[float, ...] = ()
    info: CaseInfo = field(default_factory=CaseInfo)
    # Why the case's output file is incomplete, if it is.
    output_error: OSError | None = None
    # The reason with values from the user's book. It is shown to the user, and never stored.
    private_reason: str | None = None
