"""Arrays that a parent and its child both see, for those so large that a pipe would take longer than the work."""

import contextlib
import math
import mmap
import os
import sys
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from finbench.counts import ceil_div

if TYPE_CHECKING:
    from finbench.spec import Array

# Each array's shape and NumPy dtype. NumPy is imported late here, since a child may have no use for it.
Layout = Mapping[str, tuple[tuple[int, ...], Any]]
_LEAST_BYTES = 2**18
_ALIGNMENT = 64
# This process's mapping of each descriptor's file.
_mappings: dict[int, mmap.mmap] = {}


def _sizes(layout: Layout) -> list[int]:
    lengths = (math.prod(shape) * dtype.itemsize for shape, dtype in layout.values())
    return [ceil_div(length, _ALIGNMENT) * _ALIGNMENT for length in lengths]


class SharedArrays(dict[str, "Array"]):
    """Pickling these sends only where they are. They are valid until the file's next arrays are made."""

    def __init__(self, descriptor: int, layout: Layout, number: int, sets: int) -> None:
        import numpy as np

        self._place, sizes = (descriptor, layout, number, sets), _sizes(layout)
        if len(_mappings.get(descriptor, ())) < sets * sum(sizes):
            _mappings[descriptor] = mmap.mmap(descriptor, sets * sum(sizes))
        offset = number * sum(sizes)
        for (name, (shape, dtype)), size in zip(layout.items(), sizes, strict=True):
            self[name] = np.ndarray(shape, dtype, _mappings[descriptor], offset)
            offset += size

    def __reduce__(self) -> Any:
        return SharedArrays, self._place


class SharedFile:
    """It has no name, so nothing is left if both processes are killed. The child inherits `descriptors`."""

    def __init__(self) -> None:
        self.descriptors: tuple[int, ...] = ()
        if sys.platform == "linux":
            # Unlike /dev/shm, this isn't held to 64 MB in a container.
            self.descriptors = (os.memfd_create("finbench"),)
        elif sys.platform != "win32":
            with tempfile.TemporaryFile() as file:
                self.descriptors = (os.dup(file.fileno()),)

    def arrays(self, layout: Layout, number: int = 0, sets: int = 1) -> dict[str, "Array"]:
        """One of so many sets that don't overlap.

        They are ordinary arrays, which go through the pipe, if they are small, on Windows, or under too low a ulimit.
        """
        import numpy as np

        size = sum(_sizes(layout))
        for descriptor in self.descriptors if size >= _LEAST_BYTES else ():
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, max(sets * size, os.fstat(descriptor).st_size))
                return SharedArrays(descriptor, layout, number, sets)
        return {name: np.empty(*each) for name, each in layout.items()}

    def close(self) -> None:
        descriptors, self.descriptors = self.descriptors, ()
        for descriptor in descriptors:
            _mappings.pop(descriptor, None)
            os.close(descriptor)
