"""Each backend's efficiency against the best on the same device, and the portability figure that follows.

The figure is that of Pennycook, Sewall and Lee, "A metric for performance portability" (2016).
"""

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from finbench.records.comparison import grouped
from finbench.reporting.series import Row, code_title, plugin_name, workload_of
from finbench.reporting.study import Study


def _is_comparable(row: Row) -> bool:
    """Whether the row counts toward efficiency, which leaves out edited kernels, jobs of several ranks, and skips."""
    return row.case.kernel_source != "file" and row.case.ranks == 1 and row.case.status != "skipped"


def _backend_name(row: Row) -> str:
    return " ".join(filter(None, (code_title(row.case), plugin_name(row.case))))


def _task_of(row: Row) -> tuple[Hashable, ...]:
    return row.hardware, row.case.precision, *workload_of(row.case)


def _best_times(study: Study) -> dict[Hashable, dict[str, float]]:
    """For each case on each device: the best kernel time of each backend that passed it."""
    points = (point for point in study.points if _is_comparable(point.rows[0]))
    return {
        task: {
            name: min(point.time.value for point in own)
            for name, own in grouped(alike, lambda point: _backend_name(point.rows[0])).items()
        }
        for task, alike in grouped(points, lambda point: _task_of(point.rows[0])).items()
    }


def efficiencies(study: Study) -> dict[str, dict[str, dict[str, float]]]:
    """Each backend's efficiency, by precision, device and backend.

    It is the geometric mean over the cases that another backend also tried on that device, and is 0 if the backend
    didn't pass one of them.
    """
    times, found = _best_times(study), dict[str, dict[str, dict[str, float]]]()
    devices = grouped(filter(_is_comparable, study.rows), lambda row: (row.case.precision, row.hardware))
    for (precision, hardware), rows in devices.items():
        tried = {name: set(map(_task_of, own)) for name, own in grouped(rows, _backend_name).items()}
        backend_counts = Counter(task for tasks in tried.values() for task in tasks)
        for name, tasks in tried.items():
            if cases := [times[task] for task in tasks if task in times and backend_counts[task] >= 2]:
                found.setdefault(precision, {}).setdefault(hardware, {})[name] = _efficiency(name, cases)
    return dict(sorted(found.items()))


def _efficiency(name: str, cases: Iterable[Mapping[str, float]]) -> float:
    shares = sorted(min(times.values()) / times[name] if name in times else 0 for times in cases)
    return statistics.geometric_mean(shares) if all(shares) else 0.0


def portability(shares: Iterable[float]) -> float:
    """The harmonic mean of a backend's efficiencies, which is 0 if any of them is."""
    return float(statistics.harmonic_mean(list(shares)))
