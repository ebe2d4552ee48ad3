"""The kernels in their GPU shape, under a simulator that reports races and stray memory accesses."""

from pathlib import Path

import pytest

from finbench.benchmarks import BENCHMARKS
from support import cli, edited, missing, saved_rows

LIBRARY = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def simulate(line):
    """The rows, and all that Oclgrind reported."""
    if not LIBRARY.exists():
        missing("Oclgrind isn't installed")
    Path("vendors").mkdir()
    Path("vendors/oclgrind.icd").write_text(str(LIBRARY))
    settings = {"OCL_ICD_VENDORS": "vendors", "OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1"}
    cli(f"run {line} --platform oclgrind --size 300", env={**settings, "OCLGRIND_LOG": "report"})
    return saved_rows(), Path("report").read_text()


def test_no_kernel_races_or_strays():
    rows, report = simulate("all --precision fp32,fp64 --set steps=6")
    assert [(row["status"], row["device_type"]) for row in rows] == [("passed", "simulator")] * 2 * len(BENCHMARKS)
    assert report == ""


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (("= *b;\n    group_barrier();", "= *b;"), "data race"),
        (("payoff[i] = payoffs", "payoff[i + 1] = payoffs"), "Invalid write"),
    ],
)
def test_oclgrind_would_notice(fault, finding):
    Path("kernel.cl").write_text(edited("monte-carlo", "opencl", fault))
    assert finding in simulate("monte-carlo --set steps=1 --kernel kernel.cl")[1]
