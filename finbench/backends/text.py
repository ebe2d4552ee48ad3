"""What CUDA and OpenCL share: choosing a launch shape for a kernel text, and fitting it to the device."""

import dataclasses
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol

from finbench.backends.base import Kernel
from finbench.backends.source import assemble, build_options, expand, kernel_text, stated_shape
from finbench.benchmarks.base import Problem, Shape
from finbench.errors import DeviceError
from finbench.hardware.device import Device


class TextKernel(Kernel, Protocol):
    @property
    def work_group_limit(self) -> int:
        """The largest work-group of this kernel that the device can launch."""


class TextBackend(ABC):
    def __init__(self, device: Device) -> None:
        self.device = device
        self._kernels: dict[tuple[str, str, tuple[str, ...]], Kernel] = {}

    @abstractmethod
    def _build(self, text: str, name: str, shape: Shape, options: tuple[str, ...]) -> TextKernel: ...

    def compile(self, problem: Problem, edited_text: str | None, shape: Shape | None = None) -> Kernel:
        benchmark = problem.benchmark
        text = edited_text or kernel_text(benchmark, self.device.backend, problem.precision)
        # An edit may hold scalar-only code, so it keeps its own shape on a CPU too.
        shape = stated_shape(text) if edited_text else shape or benchmark.shape_on(self.device)
        return self.compile_text(text, benchmark.kernel_name, shape, benchmark.variant(problem.params))

    def compile_tool(self, file: str, name: str, precision: str, shape: Shape) -> Kernel:
        return self.compile_text(assemble(expand(f"{file}.h"), self.device.backend, precision, shape), name, shape)

    def compile_text(self, text: str, name: str, shape: Shape, variant: Mapping[str, int] | None = None) -> Kernel:
        """The named kernel, with the work-group halved until both the device and that kernel allow it."""
        key = (text, name, build_options(shape, variant))
        limit = self.device.max_work_group_size or 1
        while key not in self._kernels:
            while shape.work_group_size > max(limit, 1):
                shape = dataclasses.replace(shape, work_group_size=shape.work_group_size // 2)
            kernel = self._build(text, name, shape, build_options(shape, variant))
            limit = kernel.work_group_limit
            if shape.work_group_size <= max(limit, 1):
                self._kernels[key] = kernel
        return self._kernels[key]

    def _build_failure(self, options: tuple[str, ...], log: str) -> DeviceError:
        return DeviceError(
            f"The kernel did not compile for {self.device.name} ({self.device.id}).\n"
            f"Options: {' '.join(options)}\nBuild log:\n{textwrap.indent(log.strip(), '  ')}"
        )
