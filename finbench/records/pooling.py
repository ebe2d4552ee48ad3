"""One time, with its uncertainty, from the runs of a case. The work is in logarithms, since times drift by ratios."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.records.result import CaseResult

# The fewest runs whose own spread is trusted.
ENOUGH_RUNS = 3
# With fewer, the standard deviation between runs is taken to be at least this.
ASSUMED_DRIFT = {"gpu": 0.01, "other": 0.13}
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Measured:
    """A positive quantity, the standard error of its logarithm, and that error's degrees of freedom."""

    value: float
    log_error: float
    freedom: float = math.inf

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        from scipy.special import stdtrit

        reach = math.exp(min(self.log_error * stdtrit(min(self.freedom, 1e6), 0.975), 50))
        return self.value / reach, self.value * reach

    def __truediv__(self, other: "Measured") -> "Measured":
        """With Welch's degrees of freedom."""
        variance = self.log_error**2 + other.log_error**2
        spread = sum(part.log_error**4 / part.freedom for part in (self, other))
        return Measured(self.value / other.value, math.sqrt(variance), variance**2 / spread if spread else math.inf)


def _pool(times: Sequence[float], within_run: float, assumed_drift: float | None) -> Measured:
    logs = [math.log(time) for time in times]
    spread = max(statistics.stdev(logs) if len(logs) > 1 else 0.0, within_run)
    value = times[0] if len(times) == 1 else math.exp(statistics.fmean(logs))
    enough = len(logs) >= ENOUGH_RUNS
    freedom = len(logs) - 1 if enough else math.inf
    if assumed_drift is None:
        return Measured(value, spread / math.sqrt(len(logs)), freedom)
    # Runs that follow one another drift together, so against another occasion their number averages nothing out.
    return Measured(value, spread if enough else max(spread, assumed_drift), freedom)


def kernel_time(runs: Sequence[CaseResult], allow_for_drift: bool = True) -> Measured:
    """The geometric mean of the medians of runs that passed. Allow for drift to set it against other runs."""
    widths = [math.log((run.kernel_ci_high_s or 1) / (run.kernel_ci_low_s or 1)) for run in runs]
    drift = ASSUMED_DRIFT.get(runs[0].device_type, ASSUMED_DRIFT["other"]) if allow_for_drift else None
    return _pool([run.kernel_median_s or 0 for run in runs], statistics.median(widths) / 2 / _NORMAL_95, drift)


def end_to_end_time(runs: Sequence[CaseResult]) -> Measured:
    """The host takes part in it, so it drifts as a CPU's time does."""
    return _pool([run.end_to_end_s or 0 for run in runs], 0, ASSUMED_DRIFT["other"])


def wall_time(runs: Sequence[CaseResult]) -> Measured:
    return _pool([run.wall_s or run.kernel_median_s or 0 for run in runs], 0, ASSUMED_DRIFT["other"])
