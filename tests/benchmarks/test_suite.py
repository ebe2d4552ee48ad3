"""Every benchmark on the selected devices, in pytest-benchmark's table: `make bench`.

The fixture fails a test whose answers are wrong, before any time is entered.
"""

import pytest

from finbench.benchmarks.registry import registry


@pytest.mark.parametrize("name", registry().benchmarks)
def test_kernel(name, finbench_run, finbench_device, finbench_precision, benchmark):
    case = finbench_run(name, finbench_device, precision=finbench_precision)
    assert not benchmark.enabled or benchmark.stats["median"] == pytest.approx(case.kernel_median_s)
