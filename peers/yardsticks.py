"""What an NVIDIA GPU's driver can move: within the GPU's memory, and from pinned host memory."""

import statistics
from typing import Any

from cuda import core

_BYTES = 2**30


def _copy_s(stream: Any, source: Any, target: Any, repeats: int) -> float:
    timed = core.EventOptions(timing_enabled=True)
    seconds = []
    for _ in range(repeats):
        # The first copy keeps the GPU busy while the timed one is queued.
        target.copy_from(source, stream=stream)
        start = stream.record(options=timed)
        target.copy_from(source, stream=stream)
        end = stream.record(options=timed)
        end.sync()
        seconds.append(float(end - start) / 1000)
    return statistics.median(seconds)


def measure() -> dict[str, float]:
    """Bytes a second. A copy's are counted as read and as written."""
    gpu = core.Device()
    gpu.set_current()
    stream = gpu.create_stream()
    source, target = (gpu.allocate(_BYTES, stream=stream) for _ in range(2))
    source.fill(0x5A, stream=stream)
    pinned = core.LegacyPinnedMemoryResource().allocate(_BYTES, stream=stream)
    return {
        "device copy": 2 * _BYTES / _copy_s(stream, source, target, 50),
        "pinned download": _BYTES / _copy_s(stream, source, pinned, 7),
        "pinned upload": _BYTES / _copy_s(stream, pinned, target, 7),
    }
