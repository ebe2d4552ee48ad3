"""Every benchmark on the selected devices, in pytest-benchmark's table: `make bench`.

The fixture fails a test whose answers are wrong, before any time is entered.
"""

import pytest

from finbench.benchmarks import BENCHMARKS


@pytest.mark.parametrize("name", BENCHMARKS)
def test_kernel(name, finbench_run, finbench_device, finbench_precision):
    assert finbench_run(name, finbench_device, precision=finbench_precision).status == "passed"
