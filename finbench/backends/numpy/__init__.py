"""NumPy: the float64 reference itself, on one thread, as a baseline."""

from finbench.backends.base import Backend
from finbench.hardware.host import probe_cpu
from finbench.spec import Implementation

_REFERENCE = Implementation(languages=("numpy",))

BACKEND = Backend(
    name="numpy",
    title="NumPy",
    language="numpy",
    package="numpy",
    probe=lambda: probe_cpu("numpy", "NumPy", precisions=("fp64",), compute_units=1),
    module="finbench.backends.numpy.context",
    rank=lambda device: 9,
    only_when_named=True,
    precision_limit="The numpy backend is the float64 reference, and",
    # A reference that sees a few items at a time gives no aggregates.
    own_implementation=lambda benchmark: None if benchmark.aggregates and benchmark.splittable else _REFERENCE,
)
