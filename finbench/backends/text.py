"""What the backends of kernel texts share: choosing a launch shape, and fitting it to the device."""

import functools
import textwrap
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from finbench.backends.context import Adapters, Context, Kernels, Stopwatch
from finbench.backends.features import macros, used
from finbench.backends.source import (
    assemble,
    build_options,
    default_shape,
    expand,
    kernel_text,
    option_settings,
    stated_shape,
    within_vector_limit,
)
from finbench.backends.steps import StepsProgram
from finbench.backends.stopwatch import EventStopwatch
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Feature
from finbench.kernels import KERNELS
from finbench.spec import KernelText, Launch, Problem, Shape


class TextContext(Context):
    language: str

    def __init__(self, device: Device, threads: int | None = None) -> None:
        super().__init__(device, threads)
        self._built = functools.cache(self._build)

    @abstractmethod
    def _build(self, text: str, shape: Shape, options: tuple[str, ...]) -> Kernels: ...

    @abstractmethod
    def _work_group_limit(self, kernel: Any) -> int:
        """The largest work-group of this kernel that the device can launch."""

    def _adapters(self) -> Adapters:
        return {KernelText: self._text_program, **super()._adapters()}

    def _text_program(self, problem: Problem, implementation: KernelText) -> StepsProgram:
        edited = implementation.edited_text
        default = default_shape(implementation, problem.precision, self.device)

        def kernel_names(shape: Shape) -> set[str]:
            return {step.kernel for step in implementation.steps(Launch(problem, 0, 1, shape.tile, shape))}

        kernels = self.compile_text(
            edited or kernel_text(problem.benchmark, implementation, self.language, problem.precision),
            kernel_names,
            # An edit may hold scalar-only code, so it keeps its own shape on a CPU too.
            stated_shape(edited, implementation) if edited else implementation.tuned_shape or default,
            implementation.variant(problem.params),
            implementation.build_options,
            [feature for feature in self.device.features if feature.precision == problem.precision],
        )
        return StepsProgram(kernels, implementation, self.steps_per_span)

    def compile_tool(self, file: str, kernel: str, precision: str, shape: Shape) -> Kernels:
        # A thread with narrower vectors takes more of them, so that it has as much independent work.
        width = within_vector_limit(shape, precision, self.device.max_vector_bytes).vector_width
        shape = shape.with_values(
            vector_width=width, items_per_thread=shape.items_per_thread * shape.vector_width // width
        )
        text = assemble(expand(KERNELS / f"{file}.h"), self.language, precision, shape)
        return self.compile_text(text, lambda _: {kernel}, shape)

    def compile_text(
        self,
        text: str,
        kernel_names: Callable[[Shape], set[str]],
        shape: Shape,
        variant: Mapping[str, int] | None = None,
        options: tuple[str, ...] = (),
        features: Sequence[Feature] = (),
    ) -> Kernels:
        """Compile a whole text, halving the work-group until both the device and each of the kernels allow it."""
        limit = self.device.max_work_group_size or 1
        while True:
            while shape.work_group_size > max(limit, 1):
                shape = shape.with_values(work_group_size=shape.work_group_size // 2)
            given = used(text, features, shape, self.device.wave_size)
            kernels = self._built(
                text, shape, (*build_options(shape, {**macros(text, given), **(variant or {})}), *options)
            )
            limit = min((self._work_group_limit(kernels.kernel(name)) for name in kernel_names(shape)), default=limit)
            if shape.work_group_size <= max(limit, 1):
                settings = (*kernels.build.settings, *option_settings(options))
                return replace(kernels, build=replace(kernels.build, settings=settings, features=given))

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return EventStopwatch(self)

    def _build_failure(self, options: tuple[str, ...], log: str) -> DeviceError:
        return DeviceError(
            f"The kernel did not compile for {self.device.name} ({self.device.id}).\n"
            f"Options: {' '.join(options)}\nBuild log:\n{textwrap.indent(log.strip(), '  ')}"
        )
