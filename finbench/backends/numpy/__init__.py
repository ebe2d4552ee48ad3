"""NumPy: the float64 reference itself, on one thread, as a baseline."""

from typing import TYPE_CHECKING

from finbench.backends.base import Backend
from finbench.hardware.host import package_version, probe_cpu

if TYPE_CHECKING:
    from finbench.spec import Benchmark, Implementation


def _reference_of(benchmark: "Benchmark") -> "Implementation | None":
    """A reference that sees a few items at a time gives no aggregates, so they must follow from its outputs."""
    from finbench.backends.numpy.reference import Reference

    lacks_aggregates = benchmark.aggregates and benchmark.splittable and not benchmark.aggregate
    return None if lacks_aggregates else Reference()


BACKEND = Backend(
    name="numpy",
    title="NumPy",
    language="numpy",
    is_installed=lambda: package_version("numpy"),
    probe=lambda: probe_cpu("numpy", "NumPy", precisions=("fp64",), compute_units=1),
    module="finbench.backends.numpy.context",
    rank=lambda device: 9,
    only_when_named=True,
    runs_reference=True,
    own_implementation=_reference_of,
)
