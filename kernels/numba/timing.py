"""The kernel of an empty request, which has the arguments of the one in kernels/timing.h."""

from typing import Any


def spin(turns: Any, never: Any, sink: Any) -> None:
    sink[0] = turns
