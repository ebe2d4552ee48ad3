"""The yardstick for memory-bound kernels on an NVIDIA GPU: `python tools/copy_bandwidth.py`."""

import statistics

from cuda import core

BYTES = 2**30


def main() -> None:
    gpu = core.Device()
    gpu.set_current()
    stream = gpu.create_stream()
    source, target = (gpu.allocate(BYTES, stream=stream) for _ in range(2))
    source.fill(0x5A, stream=stream)
    timed = core.EventOptions(timing_enabled=True)
    seconds = []
    for _ in range(50):
        # The first copy keeps the GPU busy while the timed one is queued.
        target.copy_from(source, stream=stream)
        start = stream.record(options=timed)
        target.copy_from(source, stream=stream)
        end = stream.record(options=timed)
        end.sync()
        seconds.append((end - start) / 1000)
    print(f"{gpu.name}: {2 * BYTES / statistics.median(seconds) / 1e9:,.0f} GB/s read and written by a 1 GiB copy")


if __name__ == "__main__":
    main()
