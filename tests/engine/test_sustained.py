import time

import numpy as np
import pytest

import finbench
from finbench.engine.chunk import Chunk
from finbench.engine.measurements.sustained import Sustained
from finbench.hardware.sensors.base import Sensors
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring
from finbench.jobs.run import measure
from finbench.records.reading import read_records
from finbench.records.result import work_per_kwh
from finbench.reporting.run_table import result_lines
from made_up import GPU, row, with_info
from support import cli, problem


class Board(Sensors):
    """A simulated one, on a clock that its launches advance. After 4 s it reaches its cap, and slows by a tenth."""

    def __init__(self, monkeypatch, launch_s, real_s=0.0):
        super().__init__(GPU)
        self.now, self.joules, self._launch_s, self._real_s = 0.0, 0.0, launch_s, real_s
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)

    def launch(self):
        """It idles for a fifth of the time."""
        time.sleep(self._real_s)
        seconds = self._launch_s * (1.1 if self.throttles() else 1)
        self.joules += seconds / 0.8 * (700 if self.throttles() else 300)
        self.now += seconds / 0.8
        return lambda: seconds

    def energy_j(self):
        return self.joules

    def throttles(self):
        return {"power cap"} if self.now > 4 else set()

    def clocks_mhz(self):
        return {"core": 1800 if self.throttles() else 1980}


@pytest.mark.parametrize(("is_watched", "ahead"), [(False, 0), (True, 2)])
def test_the_settled_time_and_energy_are_those_of_the_second_half(monkeypatch, is_watched, ahead):
    board = Board(monkeypatch, 0.08, 0.012 if is_watched else 0)
    run = Sustained(board, is_watched)
    run.run(board.launch, 12, ahead, lambda _: None)
    energy, record = run.energy(), run.record(scale=3)
    assert (run.launch_s, energy.busy_share) == pytest.approx((0.088, 0.8))
    assert (energy.power_w, energy.launch_j) == pytest.approx((700, 77), rel=0.03)
    first, last = record.trace[5], record.trace[-3]
    assert (first.launch_s, last.launch_s, record.drift) == pytest.approx((0.24, 0.264, 0))
    if not is_watched:
        assert (first.power_w, first.clocks_mhz, first.throttled) == (pytest.approx(300), {"core": 1980}, ())
    assert {(each.clocks_mhz["core"], each.throttled) for each in record.trace[-20:] if each.clocks_mhz} == {
        (1800, ("power cap",))
    }
    assert (len(record.trace) <= 60, record.trace[-1].end_s) == (True, pytest.approx(12, abs=0.4))


def test_a_device_that_is_still_slowing_has_drift(monkeypatch):
    board = Board(monkeypatch, 0.01)
    run = Sustained(board, is_watched=False)
    run.run(board.launch, 5.4, 0, lambda _: None)
    assert run.record(1).drift == pytest.approx(0.1, rel=0.15)


def test_a_launch_that_is_longer_than_the_run_is_measured_whole(monkeypatch):
    board = Board(monkeypatch, 7)
    run = Sustained(board, is_watched=False)
    run.run(board.launch, 2, 0, lambda _: None)
    assert (run.record(1).launches, run.launch_s, run.energy().launch_j) == pytest.approx((2, 7.7, 7.7 / 0.8 * 700))


def test_a_device_whose_clock_keeps_no_time_is_timed_by_the_wall_clock(monkeypatch):
    board = Board(monkeypatch, 0.08)
    run = Sustained(board, is_watched=False, unit=0)
    run.run(board.launch, 2, 0, lambda _: None)
    assert run.launch_s == pytest.approx(0.1)


@pytest.mark.parametrize(("name", "params"), [("black-scholes", {}), ("longstaff-schwartz", {"steps": 5})])
def test_a_run_records_its_sustained_time_and_trace(device, name, params):
    run = finbench.run(name, device=device.id, size=5000, params=params, sustain="0.3s", results="runs")
    (case,) = read_records(["runs"])[0].cases
    assert (case.status, case.info.no_energy, run.warnings[1:]) == ("passed", None, ())
    assert (case.sustained_s, case.info.sustained) == (run.cases[0].sustained_s, run.cases[0].info.sustained)
    assert case.info.sustained.trace[-1].end_s >= 0.3
    # A loaded machine can stall any stretch, so it is the quickest that must fit the run's length.
    times = [moment.launch_s for moment in case.info.sustained.trace]
    assert 0 < min(times) * case.info.sustained.launches / 10 < case.info.sustained.trace[-1].end_s
    assert min(times) * (1 - 1e-9) <= case.sustained_s <= max(times) * (1 + 1e-9)


def test_a_case_in_chunks_is_scaled_from_its_first(device, monkeypatch):
    monkeypatch.setattr(measure.sizing, "most_items", lambda *_: 2**14)
    monkeypatch.setattr(Sustained, "launch_s", 0.5)
    outcome = measure.measure(Case(problem("black-scholes", "fp64", 2**16), device, Measuring(sustain=0.1)))
    assert (outcome.info.chunks, outcome.columns["sustained_s"]) == (4, 2)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(lambda price: price + 1, "is wrong"), (lambda price: np.nextafter(price, np.inf), "price has other bits")],
    ids=["an answer", "one bit"],
)
def test_a_device_that_goes_wrong_under_load_fails(device, monkeypatch, spoil, reason):
    """Simulated, by changing what is downloaded once the sustained run has begun."""
    download, run = Chunk.download, Sustained.run

    def spoilt(chunk, *arguments):
        download(chunk, *arguments)
        chunk.outputs["price"][7] = spoil(chunk.outputs["price"][7])

    monkeypatch.setattr(Sustained, "run", lambda *given: (run(*given), monkeypatch.setattr(Chunk, "download", spoilt)))
    outcome = measure.measure(Case(problem("black-scholes"), device, Measuring(sustain=0.05)))
    assert (outcome.status, outcome.samples_s, outcome.columns.get("sustained_s")) == ("failed", (), None)
    assert outcome.reason.startswith("After 0.05 s of launches back to back")
    assert reason in outcome.reason


def test_work_for_each_kwh_counts_what_throughput_does():
    case = row(name="monte-carlo", steps=250, fields={"energy_j_per_item": 1e-6})
    assert work_per_kwh(case) == pytest.approx(250 * 3.6e12)
    lines = result_lines([with_info(case, energy={"power_w": 700, "busy_share": 1, "launch_j": 1})], 80)
    assert "  900 T steps for each kWh" in list(lines)


def test_energy_is_a_short_sustained_run_which_rerun_repeats():
    assert "for 2 s:" in cli("run black-scholes --backend numpy --size 100 --energy --results runs").words
    assert "for 2 s:" in cli("rerun", read_records(["runs"])[0].path).words


@pytest.mark.parametrize("seconds", ["0", "-1", "long", "inf"])
def test_a_time_that_makes_no_sense_is_refused(seconds):
    with pytest.raises(finbench.InputError, match="sustain must be a number of seconds"):
        finbench.run("black-scholes", sustain=seconds)


def test_a_timeout_that_the_run_would_outlast_is_refused():
    with pytest.raises(finbench.InputError, match="--timeout must be longer"):
        finbench.run("black-scholes", sustain=6, timeout=3)


def test_a_run_of_two_launches_does_not_claim_to_have_settled():
    (case,) = finbench.run("black-scholes", backend="numba", size=1000, sustain=1e-9).cases
    assert case.info.sustained.drift is None
