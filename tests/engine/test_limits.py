import psutil
import pytest

import finbench
from finbench.backends import open_device
from finbench.engine import sampling
from finbench.hardware.sensors import nvml, sensors_of
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from finbench.jobs.run.runner import Runner
from finbench.reporting.run_table import result_lines
from support import problem, request_for


def test_a_memory_bound_case_is_a_share_of_the_measured_copy(device):
    prices, paths = finbench.run("black-scholes,monte-carlo", device=device.id, size="500k", params={"steps": 1}).cases
    limits = prices.details["limits"]
    assert set(limits) == {"copy_bytes_s", *(f"{precision}_flop_s" for precision in device.precisions)}
    assert prices.share_of_limit == pytest.approx(29 * prices.throughput / limits["copy_bytes_s"])
    assert (paths.share_of_limit, paths.details["limits"]) == (None, limits)
    assert "of copy" in "".join(result_lines([prices], 80))


def test_energy_is_measured_where_there_is_a_sensor_and_refused_with_a_warning_elsewhere(device):
    run = finbench.run("monte-carlo", device=device.id, size=2000, energy=True)
    has_sensor = sensors_of(device).energy_j() is not None
    assert (run.cases[0].energy_j_per_item is not None, any("nergy" in warning for warning in run.warnings)) == (
        has_sensor,
        not has_sensor,
    )


def test_throttling_is_flagged_during_a_cases_samples_and_not_its_warm_up(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    # The warm-up's one launch comes under a power brake.
    readings = iter([0x80, 0, 0x1, 0x4, 0x20])
    monkeypatch.setattr(nvml.NvidiaSensors, "_ask", lambda _, name, *__: next(readings, 0) if "Event" in name else None)
    case = Case(problem("black-scholes", "fp64", 10), finbench.devices()[-1])
    monkeypatch.setattr(open_device(case.device, None), "sensors", nvml.NvidiaSensors(case.device))
    row = make_row("run", "", case, measure(case))
    assert row.details["throttled"] == ["heat", "power cap"]
    assert "Clocks were throttled on numpy fp64 10: heat, power cap" in list(result_lines([row], 80))


def test_each_repeat_of_the_sweep_gets_a_fresh_process():
    workers = {}

    def note(number, case, stage, fraction):
        if stage == "timing":
            workers[number] = frozenset(child.pid for child in psutil.Process().children())

    runner = Runner(request_for("black-scholes", backend="numpy", size=[5, 6], repeat=2))
    runner.execute(note)
    assert [(case.repeat, case.size) for case in runner.run.cases] == [(1, 5), (1, 6), (2, 5), (2, 6)]
    assert workers[0] == workers[1] != workers[2] == workers[3]
