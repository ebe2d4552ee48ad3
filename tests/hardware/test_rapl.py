"""Simulated files of Linux's powercap."""

import errno
import time
from pathlib import Path

import pytest

import finbench
from finbench.backends import open_device
from finbench.hardware.sensors import rapl, sensors_of
from finbench.jobs.case import Case, Outcome
from finbench.jobs.mpi.outcomes import all_timed
from finbench.jobs.mpi.plan import Placement
from finbench.jobs.options import Measuring
from finbench.jobs.planning.plan import make_plan
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from finbench.reporting.run_table import result_lines
from made_up import CPU
from support import problem, request_for, write_files

RANGE_UJ = 262_143_328_850
ZONES = {
    "intel-rapl:0": "package-0",
    "intel-rapl:0:0": "core",
    "intel-rapl:0:1": "dram",
    "intel-rapl:1": "psys",
    "intel-rapl:a": "package-1-die-0",
    "intel-rapl-mmio:0": "package-0",
}


@pytest.fixture(autouse=True)
def _simulated_sysfs(monkeypatch, tmp_path):
    monkeypatch.setattr(rapl, "_POWERCAP", tmp_path / "powercap")


def count(microjoules, zones=ZONES):
    for zone in zones:
        facts = {"name": ZONES[zone], "energy_uj": microjoules, "max_energy_range_uj": RANGE_UJ}
        write_files({f"powercap/{zone}/{name}": value for name, value in facts.items()})


def test_each_package_counts_once_and_no_other_zone_does():
    count(5_000_000)
    sensors = sensors_of(CPU)
    before = sensors.energy_j()
    count(8_000_000)
    assert (sensors.energy_j() - before, sensors.why_no_energy()) == (6, None)


def test_a_counter_that_wraps_round_loses_nothing():
    count(RANGE_UJ - 2_000_000)
    sensors = sensors_of(CPU)
    before = sensors.energy_j()
    count(5_000_000, ["intel-rapl:0"])
    count(RANGE_UJ - 1_000_000, ["intel-rapl:a"])
    assert sensors.energy_j() - before == 8


def test_one_unreadable_package_leaves_no_figure_and_names_the_cause(monkeypatch):
    count(1)
    real_open = Path.open

    def only_for_root(path, *arguments, **keywords):
        if path.match("intel-rapl:a/energy_uj"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", only_for_root)
    assert sensors_of(CPU).energy_j() is None
    (warning,) = make_plan(request_for("black-scholes", backend="numpy", energy=True)).warnings
    assert warning.startswith("Energy won't be measured on numpy. You may not read the CPU's RAPL counters")


def measured(monkeypatch, watts):
    """A case on NumPy, while each of two packages draws so much. With None there are no packages."""

    class Drawing(rapl.CpuSensors):
        def energy_j(self):
            if watts is not None:
                count(int(watts * 1e6 * time.perf_counter()) % RANGE_UJ)
            return super().energy_j()

    case = Case(problem("black-scholes", "fp64"), finbench.devices()[-1], Measuring(sustain=1, energy=True))
    monkeypatch.setattr(open_device(case.device, None), "sensors", Drawing(case.device))
    return case, measure(case)


def test_a_case_records_the_packages_energy_unless_ranks_would_count_it_twice(monkeypatch):
    case, outcome = measured(monkeypatch, 60)
    assert outcome.info.energy.power_w == pytest.approx(120, rel=0.1)
    joules = outcome.columns["energy_j_per_item"]
    assert joules == outcome.info.energy.launch_j / 1000

    rank = Outcome("passed", None, {**outcome.columns, "wall_s": 1.0}, outcome.samples_s, outcome.info)
    apart, together = (
        all_timed([rank, rank], [Placement(node, 0, case.device, 1, None) for node in nodes], case.problem)
        for nodes in ((0, 1), (0, 0))
    )
    assert (apart.columns["energy_j_per_item"], together.columns["energy_j_per_item"]) == (joules, None)
    assert together.info.energy is None
    assert "a node's CPUs" in together.info.no_energy


@pytest.mark.parametrize(("watts", "cause"), [(None, "has no RAPL counters"), (0, "didn't move")])
def test_a_case_with_no_energy_passes_and_says_why(monkeypatch, watts, cause):
    case, outcome = measured(monkeypatch, watts)
    row = make_row("run", "", case, outcome)
    assert (row.status, row.energy_j_per_item) == ("passed", None)
    assert cause in next(line for line in result_lines([row], 200) if line.startswith("No energy on numpy."))
