"""A run and its rows. docs/records.md explains each column."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from finbench.errors import DeviceError, NoDeviceError, ValidationError
from finbench.records.info import CaseInfo, Whole, WholeFrom1, as_json

SCHEMA_VERSION = 2
_KWH_J = 3.6e6
# The flags that relax a case's checks, and the `reason` that such a case passes with.
DEPARTURES = {
    "own_draws": "It draws its own random numbers, so it was checked statistically.",
    "own_grid": "It lays out its own grid, so it was checked to within a grid's error.",
}


def assignments(settings: Mapping[str, str]) -> list[str]:
    """Parameters as `name=value`, in the order of their names."""
    return [f"{name}={settings[name]}" for name in sorted(settings)]


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """One case. The attributes are the CSV's columns, in order, and None is an empty cell."""

    schema_version: WholeFrom1
    run_id: str
    timestamp: str
    label: str | None = None
    finbench_version: str
    benchmark: str
    precision: str
    size: WholeFrom1
    params: str = field(default="", init=False)
    seed: int
    # Of the benchmark, precision, size, seed, dataset and first 1,024 items; for paths, of every parameter too.
    # A user's rows take the place of the seed and the dataset.
    input_hash: str | None = None
    # The first 16 digits of the SHA-256 of the kernel's text in a GPU's shape, of the kernel file as UTF-8 with LF line
    # ends, of the Python source, or of a port's library.
    kernel_hash: str | None = None
    kernel_source: str
    repeat: Whole = 1
    backend: str
    device_id: str
    device_name: str
    device_type: str
    vendor: str | None = None
    platform: str
    driver: str
    threads: Whole | None = None
    ranks: WholeFrom1 = 1
    scaling: str | None = None
    status: str
    # A case that passed has one only if its check was relaxed.
    reason: str | None = None
    # It is 0 for code with its own draws.
    checked: Whole | None = None
    # This and the ratio are infinite for an unexpected NaN.
    max_abs_error: float | None = None
    error_ratio: float | None = None
    samples: Whole | None = None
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
    sustained_s: float | None = None
    latency_p50_s: float | None = None
    latency_p99_s: float | None = None
    latency_p999_s: float | None = None
    rms_error: float | None = None
    mean_error: float | None = None
    kernel_file: str | None = field(default=None, init=False)

    # The rest aren't columns. `settings` has each parameter's value, and `params` is made from it.
    settings: dict[str, str] = field(default_factory=dict, repr=False)
    samples_s: tuple[float, ...] = field(default=(), repr=False)
    info: CaseInfo = field(default_factory=CaseInfo, repr=False)
    # The host's CPU, for a case that was read from a record.
    host: str | None = field(default=None, repr=False)
    # If `reason` quotes a user's book, a record has this in its place.
    public_reason: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "params", ";".join(assignments(self.settings)))
        object.__setattr__(self, "kernel_file", self.info.kernel_file)

    @property
    def is_timed(self) -> bool:
        """Whether it passed, or is inexact. Any other case has no times."""
        return self.status in ("passed", "inexact")

    @property
    def details(self) -> dict[str, Any]:
        """`info` as plain dicts and lists, without the fields that are None."""
        return {name: value for name, value in as_json(self.info).items() if value is not None}

    @property
    def estimates(self) -> dict[str, dict[str, float | None]]:
        """Each estimate's `value` and `standard_error`, by its name. The columns of those names hold the first."""
        return dict(as_json(self.info.estimates))

    @property
    def implementation(self) -> str:
        """The implementation's name, or nothing for the benchmark's own."""
        return "" if self.info.implementation == "default" else self.info.implementation


def settings_beyond(case: CaseResult, common: Mapping[str, str]) -> list[str]:
    """As `name=value`, the case's parameters that differ from `common`, such as its defaults."""
    return assignments({name: value for name, value in case.settings.items() if common.get(name) != value})


def shared_settings(cases: Iterable[CaseResult]) -> dict[str, str]:
    """The parameters that have the same value in all these cases."""
    first, *others = (set(case.settings.items()) for case in cases)
    return dict(first.intersection(*others))


def with_added_params(cases: Iterable[CaseResult], known: Iterable[CaseResult]) -> list[CaseResult]:
    """The cases, each given the default of any parameter that it lacks and that one of the `known` cases has."""
    defaults: dict[str, dict[str, str]] = {}
    for case in known:
        defaults.setdefault(case.benchmark, {}).update(case.info.default_params)
    return [replace(case, settings=defaults.get(case.benchmark, {}) | case.settings) for case in cases]


def is_batched_on_gpu(case: CaseResult) -> bool:
    """Whether a lack of scratch memory may have slowed the case. A CPU always has all that it needs."""
    return case.device_type == "gpu" and case.scratch_share is not None and case.scratch_share < 1


def downloaded_paths(case: CaseResult) -> bool:
    """Whether its end-to-end time has every path's outputs in it, as a simulation's did before trips were sampled."""
    return case.is_timed and case.estimate is not None and not case.info.end_to_end_samples_s


def work_per_kwh(case: CaseResult) -> float:
    """The units of work, as throughput counts them, that a case with an energy figure does for each kilowatt-hour."""
    work = (case.throughput or 0) * (case.kernel_median_s or 0)
    return _KWH_J * work / (case.size * (case.energy_j_per_item or math.inf))


COLUMNS = tuple(column.name for column in fields(CaseResult) if column.repr)


@dataclass(frozen=True)
class Run:
    run_id: str
    cases: tuple[CaseResult, ...] = ()
    # The JSON record, if one was saved. The CSV is beside it.
    record: Path | None = None
    # Troubles that failed no case, such as a GPU that is there but can't be used.
    warnings: tuple[str, ...] = ()
    write_errors: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        """What the command line would exit with: 0 if all that ran passed, or is inexact."""
        statuses = {case.status for case in self.cases}
        if "failed" in statuses:
            return ValidationError.exit_code
        if "error" in statuses or self.write_errors:
            return DeviceError.exit_code
        return 0 if any(case.is_timed for case in self.cases) else NoDeviceError.exit_code
