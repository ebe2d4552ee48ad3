"""How often `finbench compare` is wrong, given many runs of one case: `python tools/compare_study.py RECORDS`.

Each trial compares a block of runs with a later block. Multiplying the later block's times stands for a slowdown.
"""

import dataclasses
import statistics
import sys
from collections.abc import Sequence

from msgspec import structs

from finbench.records.comparison import judge
from finbench.records.reading import read_records
from finbench.records.result import CaseResult

THRESHOLD = 0.05


def slowed(run: CaseResult, factor: float) -> CaseResult:
    median, low, high = (
        factor * (time or 0) for time in (run.kernel_median_s, run.kernel_ci_low_s, run.kernel_ci_high_s)
    )
    return dataclasses.replace(run, kernel_median_s=median, kernel_ci_low_s=low, kernel_ci_high_s=high)


def alarms(runs: Sequence[CaseResult], repeats: int, factor: float) -> list[bool]:
    """Whether `compare` says slower, for every two blocks of runs that don't overlap, in both orders."""
    blocks = {start: runs[start : start + repeats] for start in range(len(runs) - repeats + 1)}
    return [
        judge(old, [slowed(run, factor) for run in new], THRESHOLD).verdict == "slower"
        for first, old in blocks.items()
        for second, new in blocks.items()
        if abs(first - second) >= repeats
    ]


def main() -> None:
    cases = (case for record in read_records(sys.argv[1:]) for case in record.cases)
    # This measures the interval alone, and a busy mark would make verdicts unclear.
    runs = [dataclasses.replace(case, info=structs.replace(case.info, busy=False)) for case in cases]
    times = [run.kernel_median_s or 0 for run in runs]
    print(f"{len(runs)} runs; their medians vary by {statistics.stdev(times) / statistics.fmean(times):.1%}")
    for repeats in (1, 3, 5):
        false, caught = (statistics.fmean(alarms(runs, repeats, factor)) for factor in (1, 1.2))
        print(f"{repeats} a side: false alarms {false:.1%}, a 20% slowdown caught {caught:.1%}")


if __name__ == "__main__":
    main()
