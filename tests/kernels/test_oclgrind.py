"""The kernels in their GPU shape, under a simulator that reports races and stray memory accesses."""

from pathlib import Path

import pytest

from support import cli, edited, missing, saved_rows

pytestmark = pytest.mark.toolchain
LIBRARY = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def simulate(line):
    """The rows, and all that Oclgrind reported."""
    if not LIBRARY.exists():
        missing("Oclgrind isn't installed")
    Path("vendors").mkdir()
    Path("vendors/oclgrind.icd").write_text(str(LIBRARY))
    settings = {"OCL_ICD_VENDORS": "vendors", "OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1"}
    # A path of libor is so long that a whole work-group of them would take minutes.
    settings |= {"OCLGRIND_MAX_WGSIZE": "2"} if line.startswith("libor") else {}
    cli(f"run {line} --platform oclgrind", env={**settings, "OCLGRIND_LOG": "report"})
    return saved_rows(), Path("report").read_text()


@pytest.mark.parametrize(
    "workload",
    [
        "black-scholes bonds repo greeks implied-vol --size 3",
        "monte-carlo --size 130 --set steps=5 --set payoff=european,asian",
        "binomial --size 2 --set steps=35",
        "longstaff-schwartz --size 2100 --set steps=3",
        "heston-greeks --size 40 --set steps=2 --set assets=2 --set greeks=none",
        "libor --size 3",
        "quasi-monte-carlo --size 300 --set steps=5",
        "finite-difference --size 2 --set steps=35 --set nodes=37",
        "cva --size 130 --set trades=7 --set assets=2 --set dates=3",
        "value-at-risk --size 3 --set factors=9 --set desks=2",
        "autocallable --size 530 --set steps=8 --set observations=3 --set assets=2",
    ],
)
def test_no_kernel_races_or_strays(workload):
    rows, report = simulate(f"{workload} --precision fp32,fp64")
    assert {(row["status"], row["device_type"]) for row in rows} == {("passed", "simulator")}
    assert report == ""


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (("= *b;\n    local_barrier();", "= *b;"), "data race"),
        (("payoff[i] = payoffs", "payoff[i + 5000] = payoffs"), "Invalid write"),
    ],
)
def test_oclgrind_would_notice(fault, finding):
    Path("kernel.cl").write_text(edited("monte-carlo", "opencl", fault))
    assert finding in simulate("monte-carlo --set steps=1 --size 256 --kernel kernel.cl")[1]
