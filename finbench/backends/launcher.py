"""The adapter for a `Launcher`: a user's function queues the work itself, on the backend's buffers and stream."""

import dataclasses
import functools
import platform
import time
import weakref
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from finbench.backends.context import Adapters, Context, Stream
from finbench.backends.program import Buffers, Build, Program, Span, Work
from finbench.backends.python_code import hash_of, keywords_for
from finbench.errors import InputError
from finbench.spec import Launch, Launcher, Problem
from finbench.spec.draws import own_seed


class LaunchingContext(Context):
    """A device whose buffers and streams other libraries can use."""

    @abstractmethod
    def export(self, buffer: Any) -> Any:
        """The device's array, without a copy: a DLPack object, where the backend has one."""

    @abstractmethod
    def export_stream(self, stream: Any) -> Any:
        """The stream as the backend's own package knows it."""

    @abstractmethod
    def span_of(self, queue: Callable[[], object], stream: Any) -> Span:
        """Times whatever `queue` puts on the stream."""

    def _adapters(self) -> Adapters:
        return {Launcher: functools.partial(LauncherProgram, self)}


class LauncherProgram(Program):
    hands_over_stream = True
    rule_on_outputs = (
        "A launcher must fill in every output, on any stream that it is given. What it returns is ignored."
    )
    rule_on_order = "A launcher must queue all its work on the stream that it is given."

    def __init__(self, context: LaunchingContext, problem: Problem, launcher: Launcher) -> None:
        if launcher.estimates_only:
            raise InputError("A Launcher writes its outputs, so `estimates_only` isn't for it.")
        if not isinstance(launcher.tile, int) or launcher.tile < 1:
            raise InputError(f"A Launcher's `tile` must be a whole number of items, not {launcher.tile!r}.")
        self.build, self.tile = Build(hash_of(launcher.make), f"Python {platform.python_version()}"), launcher.tile
        self._context, self._launcher = context, launcher
        # `make` isn't timed, so it mustn't be able to work out the answers.
        self._unseeded = dataclasses.replace(problem, seed=0)
        # By a workspace's first buffer, and then by count. A function's working memory is freed with that buffer.
        self._functions: weakref.WeakKeyDictionary[Any, dict[int, Callable[..., object]]] = weakref.WeakKeyDictionary()

    def _function(self, count: int, buffers: Buffers, stream: Stream) -> Callable[..., object]:
        """Call the launcher's `make`, once for each set of buffers, since those of several streams work at once."""
        made = self._functions.setdefault(next(iter(buffers.values())), {})
        if count not in made:
            start = time.perf_counter()
            made[count] = self._launcher.make(self._unseeded, count, self._context.export_stream(stream))
            self._context.late_compile_s += time.perf_counter() - start
        if not callable(made[count]):
            raise InputError(f"A Launcher's `make` must return the function that launches, not {made[count]!r}.")
        return made[count]

    def bind(self, launch: Launch, buffers: Buffers, stream: Stream) -> Work:
        function, seed = self._function(launch.count, buffers, stream), launch.problem.seed
        offered = {name: self._context.export(buffer) for name, buffer in buffers.items()}
        offered["stream"] = self._context.export_stream(stream)
        offered |= {"seed": own_seed(seed, launch.first) if self._launcher.own_draws else seed, "first": launch.first}
        queue = functools.partial(function, **keywords_for(function, offered, "launcher"))
        return Work([self._context.span_of(queue, stream)], is_slow_to_queue=True)
