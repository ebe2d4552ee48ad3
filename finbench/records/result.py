"""A run and its rows. docs/records.md explains each column."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, cast

from finbench.errors import DeviceError, NoDeviceError, ValidationError

SCHEMA_VERSION = 1
# The details that mark a case as not checked item by item within rounding, and the `reason` that it passes with.
DEPARTURES = {
    "own_draws": "It draws its own random numbers, so it was checked statistically.",
    "own_grid": "It lays out its own grid, so it was checked to within a grid's error.",
}


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """One case. The attributes are the CSV's columns, in order, and None is an empty cell."""

    schema_version: int
    run_id: str
    timestamp: str
    label: str | None = None
    finbench_version: str
    benchmark: str
    precision: str
    size: int
    params: str
    seed: int
    input_hash: str | None = None
    kernel_hash: str | None = None
    kernel_source: str
    repeat: int = 1
    backend: str
    device_id: str
    device_name: str
    device_type: str
    vendor: str | None = None
    platform: str
    driver: str
    threads: int | None = None
    ranks: int = 1
    scaling: str | None = None
    status: str
    reason: str | None = None
    checked: int | None = None
    max_abs_error: float | None = None
    error_ratio: float | None = None
    samples: int | None = None
    kernel_median_s: float | None = None
    kernel_ci_low_s: float | None = None
    kernel_ci_high_s: float | None = None
    kernel_min_s: float | None = None
    noise: float | None = None
    compile_s: float | None = None
    upload_s: float | None = None
    download_s: float | None = None
    end_to_end_s: float | None = None
    throughput: float | None = None
    throughput_unit: str | None = None
    bandwidth_bytes_s: float | None = None
    estimate: float | None = None
    standard_error: float | None = None
    share_of_limit: float | None = None
    energy_j_per_item: float | None = None
    wall_s: float | None = None
    scratch_share: float | None = None
    features: str | None = None

    # These two are in the JSON record alone.
    samples_s: tuple[float, ...] = field(default=(), repr=False)
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # If `reason` quotes a user's book, a record has this in its place.
    public_reason: str | None = field(default=None, repr=False)

    @property
    def estimates(self) -> Mapping[str, Mapping[str, float | None]]:
        """Each one's `value` and `standard_error`, by its name. The columns of those names hold the first."""
        return cast(Mapping[str, Mapping[str, float | None]], self.details.get("estimates", {}))

    @property
    def implementation(self) -> str:
        """Its name, unless it is the benchmark's own."""
        name = str(self.details.get("implementation", ""))
        return "" if name == "default" else name


def ranks_of(case: CaseResult) -> str:
    """Such as `4 ranks, strong`. Nothing for a run without MPI."""
    return f"{case.ranks} rank{'s' * (case.ranks > 1)}, {case.scaling}" if case.scaling else ""


def is_batched_on_gpu(case: CaseResult) -> bool:
    """Whether a lack of scratch may have slowed it. Every CPU gets the same, and needs no more."""
    return case.device_type == "gpu" and case.scratch_share is not None and case.scratch_share < 1


COLUMNS = tuple(column.name for column in fields(CaseResult) if column.repr)


@dataclass(frozen=True)
class Run:
    run_id: str
    cases: tuple[CaseResult, ...] = ()
    # The JSON record, if one was saved. The CSV is beside it.
    record: Path | None = None
    # Such as a GPU that is there but can't be used.
    warnings: tuple[str, ...] = ()
    write_errors: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        """What the command line would exit with: 0 if all that ran passed."""
        statuses = {case.status for case in self.cases}
        if "failed" in statuses:
            return ValidationError.exit_code
        if "error" in statuses or self.write_errors:
            return DeviceError.exit_code
        return 0 if "passed" in statuses else NoDeviceError.exit_code
