"""How often `finbench history` is wrong: `python tools/history_study.py [FOLDER]`.

With a folder, its identical runs are shuffled by whole weeks of 7, which keeps their drift. Without one, the noise is
simulated. A false alarm is a night on which an unchanged case is `slower`.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from finbench.records.comparison import grouped, workload_key
from finbench.records.history import DEFAULT_THRESHOLD, Build, Track
from finbench.records.pooling import Measured, assumed_drift
from finbench.records.reading import read_records
from finbench.records.result import CaseResult
from finbench.records.suite import reference_records

Logs = NDArray[np.float64]
NIGHTS, TRIALS, WEEK = 30, 200, 7
GENERATOR = np.random.default_rng(0)


def alarms(logs: Logs, run: CaseResult, first: int) -> list[bool]:
    """The verdict on each night from number `first` on, given the nights up to it."""
    builds = [Build([run], Measured(time, assumed_drift([run])[0])) for time in np.exp(logs).tolist()]
    return [Track(builds[: n + 1], DEFAULT_THRESHOLD).verdict == "slower" for n in range(first, len(builds))]


def measure(name: str, noise: Callable[[int], Logs], run: CaseResult) -> None:
    false = [alarms(noise(NIGHTS), run, 1) for _ in range(TRIALS)]
    cells = [f"{np.mean(false):.2%}", f"{np.any(false, axis=1).mean():.1%}"]
    for change in (np.log(1.12) * np.ones(NIGHTS), np.log(1.01) * np.arange(1, NIGHTS + 1)):
        series = (noise(20 + NIGHTS) + np.append(np.zeros(20), change) for _ in range(TRIALS))
        night = np.median([[*alarms(logs, run, 20), True].index(True) + 1 for logs in series])
        cells.append(f"{night:.0f}" if night <= NIGHTS else f"over {NIGHTS}")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def simulated(deviation: float, correlation: float) -> Callable[[int], Logs]:
    def noise(count: int) -> Logs:
        lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        return np.asarray(deviation * np.linalg.cholesky(correlation**lags) @ GENERATOR.standard_normal(count))

    return noise


def shuffled(logs: Logs) -> Callable[[int], Logs]:
    def noise(count: int) -> Logs:
        starts = GENERATOR.integers(len(logs), size=count // WEEK + 1)
        return np.take(logs, np.add.outer(starts, np.arange(WEEK)).ravel()[:count], mode="wrap")

    return noise


def sources() -> Iterator[tuple[str, Callable[[int], Logs], CaseResult]]:
    cases = [case for record in read_records(sys.argv[1:]) for case in record.cases if not case.info.busy]
    for runs in grouped(cases, workload_key).values():
        logs = np.log([run.kernel_median_s or 1 for run in sorted(runs, key=lambda run: run.repeat)])
        yield (
            f"{runs[0].benchmark} on {runs[0].device_name}, {len(runs)} runs, spread {logs.std():.1%}",
            shuffled(logs),
            runs[0],
        )
    if not cases:
        kinds = {
            case.device_type: case for record in reference_records() for case in record.cases if not case.info.noisy
        }
        for kind, deviation, correlation in (
            ("gpu", 0.005, 0),
            ("gpu", 0.01, 0.5),
            ("cpu", 0.03, 0),
            ("cpu", 0.03, 0.5),
            ("cpu", 0.13, 0),
        ):
            yield (
                f"simulated, {deviation:.1%}, correlation {correlation}",
                simulated(deviation, correlation),
                kinds[kind],
            )


if __name__ == "__main__":
    print("| noise | false alarms, by night | in any of 30 | nights to catch a 12% step | 1% a night |")
    for source in sources():
        measure(*source)
