"""What backends that work on the host's arrays share. They work in place, and are timed by the monotonic clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

from finbench.backends.context import Call, Context, Program, Span
from finbench.backends.source import text_hash
from finbench.isolation.serve import still_working
from finbench.spec import Array


@dataclass(frozen=True)
class HostBuffer:
    host: Array

    def close(self) -> None:
        """NumPy frees the array."""


class HostStream:
    """A host program's kernel takes the number of work-groups and then its arguments, and returns its seconds."""

    def upload(self, buffer: HostBuffer, source: Array) -> None:
        """Nothing is copied: kernels read the host's array itself."""

    def download(self, buffer: HostBuffer, target: Array) -> None:
        """Nothing is copied: kernels write the host's array itself."""

    def fill(self, buffer: HostBuffer, byte: int) -> None:
        buffer.host.reshape(-1).view(np.uint8).fill(byte)

    def prepare(self, program: Program, calls: Sequence[Call]) -> Span:
        bound = [
            (program.kernel(name), groups, [each.host if isinstance(each, HostBuffer) else each for each in arguments])
            for name, groups, arguments in calls
        ]

        def span() -> Any:
            seconds = 0.0
            for kernel, groups, values in bound:
                seconds += kernel(groups, *values)
                still_working()
            return lambda: seconds

        return span

    def finish(self) -> None:
        """A span ends before it returns."""


class HostContext(Context):
    streams = (HostStream(),)
    copies_data = False

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> HostBuffer:
        return HostBuffer(np.empty(shape, dtype))


def package_hash(package: str) -> str:
    """A hash of all the Python source in a package."""
    files = sorted((file for file in resources.files(package).iterdir() if file.name.endswith(".py")), key=str)
    return text_hash("".join(file.read_text(encoding="utf-8") for file in files))
