"""The adapter for compiled kernels, from a kernel text or from Numba: a launch is the implementation's steps."""

from collections.abc import Sequence

import numpy as np

from finbench.backends.context import Call, Kernels, Stream
from finbench.backends.program import Buffers, Program, Span, Work
from finbench.errors import InputError
from finbench.spec import Implementation, Launch


class StepsProgram(Program):
    repeats_exactly = True

    def __init__(self, kernels: Kernels, implementation: Implementation, steps_per_span: int) -> None:
        self.build, self.tile = kernels.build, kernels.tile
        self._kernels, self._steps, self._steps_per_span = kernels, implementation.steps, steps_per_span

    def _calls(self, launch: Launch, buffers: Buffers) -> list[Call]:
        calls = []
        for step in self._steps(launch):
            for each in step.arguments:
                if not (each in buffers if isinstance(each, str) else isinstance(each, np.generic)):
                    raise InputError(
                        f"The step {step.kernel} is given {each!r}, which is neither a NumPy scalar, such as "
                        f"np.uint32(1), nor one of these buffers: {', '.join(buffers)}."
                    )
            arguments = [buffers[each] if isinstance(each, str) else each for each in step.arguments]
            calls.append(Call(step.kernel, step.groups or launch.tiles, arguments))
        if not calls:
            raise InputError(f"An implementation of {launch.problem.benchmark.name} has no steps.")
        return calls

    def bind(self, launch: Launch, buffers: Buffers, stream: Stream) -> Work:
        calls, most = self._calls(launch, buffers), self._steps_per_span
        spans = [stream.prepare(self._kernels, calls[first : first + most]) for first in range(0, len(calls), most)]
        return Work(spans, is_slow_to_queue=len(calls) > 1)

    def bind_each_step(self, launch: Launch, buffers: Buffers, stream: Stream) -> Sequence[Span]:
        return [stream.prepare(self._kernels, [call]) for call in self._calls(launch, buffers)]
