"""One time, with its uncertainty, from the runs of a case. The work is in logarithms, since times drift by ratios."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from finbench.records.result import CaseResult

# The fewest runs whose own spread is trusted.
ENOUGH_RUNS = 3
# With fewer, the standard deviation between runs is taken to be at least one of these.
QUIET_GPU_DRIFT = 0.01
OTHER_DRIFT = 0.13
_NORMAL_95 = 1.96
# The times that can be compared, and their columns. A case has those of service only if they were asked for.
SERVICE_METRICS = {"sustained": "sustained_s", "latency": "latency_p50_s"}
METRICS = {"kernel": "kernel_median_s", "end-to-end": "end_to_end_s", "compile": "compile_s", **SERVICE_METRICS}
# The host takes no part in these, so they drift only as the device does.
DEVICE_METRICS = ("kernel", "sustained")


@dataclass(frozen=True)
class Measured:
    """A positive quantity, the standard error of its logarithm, and that error's degrees of freedom."""

    value: float
    log_error: float
    dof: float = math.inf

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, from Student's t."""
        from scipy.special import stdtrit

        factor = math.exp(min(self.log_error * stdtrit(min(self.dof, 1e6), 0.975), 50))
        return self.value / factor, self.value * factor

    def __truediv__(self, other: "Measured") -> "Measured":
        """The ratio of two independent quantities, with Welch's degrees of freedom."""
        variance = self.log_error**2 + other.log_error**2
        spread = sum(part.log_error**4 / part.dof for part in (self, other))
        return Measured(self.value / other.value, math.sqrt(variance), variance**2 / spread if spread else math.inf)


def _by_wall_clock(run: CaseResult) -> bool:
    return "wall clock" in (run.info.timer, *(rank.timer for rank in run.info.per_rank or ()))


# Each reason to expect more drift than a quiet discrete GPU has.
_DRIFT_CAUSES: dict[str, Callable[[CaseResult], object]] = {
    "not a GPU": lambda run: run.device_type != "gpu",
    "integrated": lambda run: run.info.integrated,
    "not known to be discrete": lambda run: run.info.integrated is None,
    "throttled": lambda run: run.info.throttled,
    "on a busy machine": lambda run: run.info.busy,
    "shared by ranks": lambda run: run.info.shared,
    "timed by the wall clock": _by_wall_clock,
    "noisy": lambda run: run.info.noisy,
}


def assumed_drift(runs: Sequence[CaseResult]) -> tuple[float, str]:
    """The standard deviation to assume between runs like these, and why."""
    for reason, applies in _DRIFT_CAUSES.items():
        if any(map(applies, runs)):
            return OTHER_DRIFT, reason
    return QUIET_GPU_DRIFT, "a quiet discrete GPU"


def _pool(times: Sequence[float], within_run: float, drift: float | None) -> Measured:
    logs = [math.log(time) for time in times]
    spread = max(statistics.stdev(logs) if len(logs) > 1 else 0.0, within_run)
    value = times[0] if len(times) == 1 else math.exp(statistics.fmean(logs))
    enough = len(logs) >= ENOUGH_RUNS
    dof = len(logs) - 1 if enough else math.inf
    if drift is None:
        return Measured(value, spread / math.sqrt(len(logs)), dof)
    # Runs that follow one another drift together, so more of them don't shrink the error between occasions.
    return Measured(value, spread if enough else max(spread, drift), dof)


def _within_run(intervals: Iterable[tuple[float, float]]) -> float:
    """The typical standard error of the logarithm of a run's median, from the runs' 95% intervals."""
    return statistics.median([math.log(high / low) for low, high in intervals] or [0]) / 2 / _NORMAL_95


def _kernel_time(runs: Sequence[CaseResult], drift: float | None) -> Measured:
    intervals = ((run.kernel_ci_low_s or 1, run.kernel_ci_high_s or 1) for run in runs)
    return _pool([run.kernel_median_s or 0 for run in runs], _within_run(intervals), drift)


def kernel_time(runs: Sequence[CaseResult], allow_for_drift: bool = True) -> Measured:
    """The geometric mean of the medians of runs that passed. Allow for drift to set it against other runs."""
    return _kernel_time(runs, assumed_drift(runs)[0] if allow_for_drift else None)


def end_to_end_time(runs: Sequence[CaseResult]) -> Measured:
    """The pooled end-to-end time. The host takes part in it, so it is assumed to drift as a CPU's time does."""
    return time_of(runs, "end-to-end")


def have_metric(runs: Iterable[CaseResult], metric: str) -> bool:
    """Whether any of the runs was timed in that way."""
    return any(getattr(run, METRICS[metric]) for run in runs)


def time_of(runs: Sequence[CaseResult], metric: str, among: Sequence[CaseResult] = ()) -> Measured:
    """The pooled time in a metric. If `runs` is a subset of `among`, the drift assumed is that of `among`."""
    drift = assumed_drift(among or runs)[0] if metric in DEVICE_METRICS else OTHER_DRIFT
    if metric == "kernel":
        return _kernel_time(runs, drift)
    intervals = [run.info.end_to_end_interval_s for run in runs if metric == "end-to-end"]
    return _pool([getattr(run, METRICS[metric]) for run in runs], _within_run(filter(None, intervals)), drift)


def sustained_time(runs: Sequence[CaseResult]) -> Measured:
    return time_of(runs, "sustained")


def energy_of(runs: Sequence[CaseResult]) -> Measured:
    """The joules of a whole case."""
    return _pool([(run.energy_j_per_item or 0) * run.size for run in runs], 0, assumed_drift(runs)[0])


def geometric_mean(values: Iterable[tuple[float, tuple[float, float]]]) -> tuple[float, tuple[float, float]]:
    """The geometric mean of values and of their intervals' ends. Cases may drift together, so no errors cancel."""
    value, low, high = map(statistics.geometric_mean, zip(*((value, *ends) for value, ends in values), strict=True))
    return value, (low, high)


def wall_time(runs: Sequence[CaseResult]) -> Measured:
    return _pool([run.wall_s or run.kernel_median_s or 0 for run in runs], 0, OTHER_DRIFT)
