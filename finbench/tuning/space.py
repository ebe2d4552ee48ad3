"""The launch shapes that are worth trying."""

from collections.abc import Mapping

from finbench.benchmarks.base import Benchmark
from finbench.hardware.device import Device


def axes_of(benchmark: Benchmark, device: Device) -> Mapping[str, tuple[int, ...]]:
    """The values of each field of a Shape. The default's are among them."""
    default = benchmark.shape_on(device)
    # A kernel that is scalar on a CPU has no vector form, and CUDA has no vector arithmetic.
    has_vectors = benchmark.cpu_shape.vector_width > 1 and device.backend == "opencl"
    axes: dict[str, tuple[int, ...]]
    if device.type == "cpu":
        axes = {"vector_width": (4, 8, 16), "items_per_thread": (1, 4, 16, 64, 256), "work_group_size": (1, 8)}
    else:
        axes = {
            "work_group_size": (32, 64, 128, 256, 512, 1024),
            "items_per_thread": (1, 2, 4, 8),
            "vector_width": (1, 2, 4),
        }
    if benchmark.estimator:
        # Longer running sums would outgrow the reduction's tolerance.
        axes["items_per_thread"] = tuple(n for n in axes["items_per_thread"] if n <= 16)
    if default.shared_items:
        # Each item is already a long job for a whole work-group.
        axes["items_per_thread"] = (1,)
    if not has_vectors or (default.shared_items and device.type != "cpu"):
        axes["vector_width"] = (1,)
    axes["work_group_size"] = tuple(n for n in axes["work_group_size"] if n <= (device.max_work_group_size or 1))
    return {name: tuple(sorted({*values, getattr(default, name)})) for name, values in axes.items()}
