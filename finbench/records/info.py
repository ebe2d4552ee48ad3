"""What a JSON record holds besides the CSV's columns. These fields' names are the format, which users' programs read.

The ranges in these types are checked when a record is read. An estimate or an error may be any number.
"""

import json
from collections.abc import Callable
from operator import methodcaller
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

# Far beyond any real time or rate, and near enough to 1 that products and ratios of them can't overflow.
SMALLEST, LARGEST = 1e-30, 1e30
Positive = Annotated[float, Meta(ge=SMALLEST, le=LARGEST)]
# Matplotlib can't plot an integer that NumPy can't hold.
Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
WholeFrom1 = Annotated[int, Meta(ge=1, le=2**63 - 1)]
# Every launch shape has these, and a kernel may add axes of its own.
LAUNCH_AXES = ("work_group_size", "items_per_thread", "vector_width")


class EstimateInfo(Struct, frozen=True):
    value: float
    standard_error: float | None = None


class EstimateCheck(Struct, frozen=True):
    name: str
    value: float
    expected: float
    tolerance: float


class EstimateChecks(Struct, frozen=True):
    made: tuple[EstimateCheck, ...] = ()
    closed_form_left_out: str | None = None


class InputFile(Struct, frozen=True):
    name: str
    sha256: str = ""
    rows: Whole = 0
    skipped_rows: Whole = 0


class AuditTimes(Struct, frozen=True):
    """For code that isn't built in: its times on the case's own inputs, and on new ones."""

    reported_s: float
    seen_s: tuple[float, ...]
    new_s: tuple[float, ...]
    # Whether the row reports the times on new inputs, because the others couldn't be repeated.
    in_doubt: bool = False


class DeviceLimits(Struct, frozen=True, omit_defaults=True):
    copy_bytes_s: Positive | None = None
    fp32_flop_s: Positive | None = None
    fp64_flop_s: Positive | None = None


class EnergyUse(Struct, frozen=True):
    power_w: float
    # The share of the time that a kernel was running. The rest is paid for too.
    busy_share: float
    launch_j: float
    # A GPU's PCI address, or `CPU packages`.
    meter: str | None = None


class Moment(Struct, frozen=True):
    """A stretch of a sustained run, which ends so many seconds after its start."""

    end_s: Positive
    # The mean time of a launch, scaled to the whole case.
    launch_s: Positive
    power_w: Positive | None = None
    clocks_mhz: dict[str, Whole] = {}
    throttled: tuple[str, ...] = ()


class SustainedRun(Struct, frozen=True):
    # What was asked for.
    seconds: Positive
    launches: Whole
    # The settled time's last half over its first, less 1. None if the run was too short to tell.
    drift: float | None = None
    trace: tuple[Moment, ...] = ()

    @property
    def throttled(self) -> list[str]:
        """Each reason why the clocks were held back at some moment."""
        return sorted({reason for moment in self.trace for reason in moment.throttled})


class Requests(Struct, frozen=True):
    """The requests behind a case's latencies."""

    count: WholeFrom1
    route: str
    slowest_s: Positive
    # The median of a request that carries nothing and does nothing, if the backend can make one.
    empty_s: Positive | None = None
    # The median of a short trial, for each route.
    tried_s: dict[str, Positive] = {}


class RankInfo(Struct, frozen=True, kw_only=True):
    """Where one MPI rank worked and, if the case passed, what it measured."""

    rank: Whole = 0
    node: Whole = 0
    local_rank: Whole = 0
    device_id: str = ""
    device_name: str = ""
    driver: str = ""
    pci_address: str | None = None
    threads: Whole | None = None
    shares: str | None = None
    first_item: Whole = 0
    items: Whole = 0
    checked: Whole | None = None
    features: str | None = None
    max_abs_error: float | None = None
    error_ratio: float | None = None
    compile_s: float | None = None
    upload_s: float | None = None
    download_s: float | None = None
    end_to_end_s: float | None = None
    wall_s: float | None = None
    launch_shape: dict[str, int] = {}
    native_functions: tuple[str, ...] | None = None
    tuned: bool = False
    timer: str | None = None
    throttled: tuple[str, ...] = ()
    clocks_mhz: dict[str, Whole] = {}
    kernel_median_s: float | None = None
    samples_s: tuple[float, ...] = ()


class CaseInfo(Struct, frozen=True, kw_only=True):
    """A case's fields that aren't columns. None is unknown, or doesn't apply."""

    # What was asked for.
    validate: str = "auto"
    tolerance_factor: Annotated[float, Meta(ge=1, le=LARGEST)] = 1.0
    # Or the name of a port, or of one that a plugin adds.
    implementation: str = "default"
    portable: bool = False
    kernel_file: str | None = None
    # Whether that file couldn't be run at all. The row's device and precision are then those of the run's first case.
    refused: bool = False
    # As `--compiler` gave it.
    compiler_command: str | None = None
    port_file: str | None = None
    # The values that the port can't vary.
    port_only: dict[str, str] | None = None
    # The number asked for, if `--threads` gave several.
    swept_threads: Whole | None = None
    input: InputFile | None = None

    # The benchmark's description, so that the record can be read where it isn't installed.
    items: str = "items"
    work_unit: str = "items"
    # A record that lacks a parameter counts as having its default.
    default_params: dict[str, str] = {}
    tolerance: str = ""
    # The counts for a roofline, which only the benchmark's own kernels have.
    flops_per_item: Positive | None = None
    bytes_per_item: Positive | None = None
    # If items can end early: the share of their nominal work that was done.
    work_share: float = 1.0

    # How the code was built and launched.
    compiler: str | None = None
    build_options: tuple[str, ...] = ()
    # The user's build options and flags, and the environment variables that can change the compiled code.
    compiler_settings: tuple[str, ...] | None = None
    # For a kernel that calls BLAS: the libraries, their versions, and the CPU that each chose its code for.
    blas: str | None = None
    # The features that were taken from OpenCL's standard `native_*` functions.
    native_functions: tuple[str, ...] | None = None
    launch_shape: dict[str, int] = {}
    tuned: bool = False
    chunks: Whole = 0
    # The first chunk's items and slices.
    chunk_items: Whole = 0
    slices: Whole = 1

    # How it was checked, and its answers.
    # Whether the check was statistical, or to within a grid's error.
    own_draws: bool = False
    own_grid: bool = False
    # How many scenarios or blocks of paths were checked, if not all.
    certified: str | None = None
    audit: AuditTimes | None = None
    estimates: dict[str, EstimateInfo] = {}
    # Why a case that passed has none.
    no_estimate: str | None = None
    # The worst result of each check on a summary figure, such as a mean.
    estimate_checks: EstimateChecks | None = None

    # How it was timed, and what could have disturbed that.
    timer: str | None = None
    # Those read to evict the cache before each sample.
    evicted_bytes: Whole = 0
    # The samples whose median is `end_to_end_s`, and its 95% interval.
    end_to_end_samples_s: tuple[Positive, ...] = ()
    end_to_end_interval_s: tuple[Positive, Positive] | None = None
    sustained: SustainedRun | None = None
    requests: Requests | None = None
    # Why there were no requests.
    no_latency: str | None = None
    # Whether `noise` is over 1%.
    noisy: bool = False
    # Whether other programs were using the cores or the GPU, and their share of the cores.
    busy: bool = False
    other_load: float = 0.0
    clocks_mhz: dict[str, Whole] = {}
    # What held a GPU's clocks down in any sample: `power cap`, `heat`, `hardware slowdown` or `power brake`.
    throttled: tuple[str, ...] = ()

    # The device.
    # Whether the GPU shares the host's memory.
    integrated: bool | None = None
    limits: DeviceLimits | None = None
    limits_error: str | None = None
    energy: EnergyUse | None = None
    # Why a sustained run has no energy.
    no_energy: str | None = None

    # Under MPI, where the other fields are rank 0's.
    per_rank: tuple[RankInfo, ...] | None = None
    # Whether any ranks shared a device or cores.
    shared: bool = False


class CpuInfo(Struct, frozen=True):
    brand_raw: str | None = None
    count: Whole | None = None
    usable: Whole | None = None


class MachineInfo(Struct, frozen=True, kw_only=True):
    """A record's `machine_info`. The names from `node` to `cpu` are pytest-benchmark's."""

    schema_version: WholeFrom1 | None = None
    run_id: str | None = None
    # None for a run from Python.
    command: tuple[str, ...] | None = None
    # pytest-benchmark puts the host's name here, and finbench leaves it empty.
    node: str = ""
    processor: str | None = None
    machine: str | None = None
    system: str | None = None
    release: str | None = None
    python_implementation: str | None = None
    python_version: str | None = None
    cpu: CpuInfo = CpuInfo()
    memory_bytes: Whole | None = None
    packages: dict[str, str] = {}
    # The variables that drivers read.
    environment: dict[str, str] = {}
    # Those used, with each OpenCL driver's `library` and `origin`.
    devices: tuple[dict[str, Any], ...] = ()
    planned_cases: Whole | None = None
    # True until every planned case has ended.
    cut_short: bool = False
    # The text of a run's one kernel file; or of each of several, by the file's name.
    kernel_text: str | None = None
    kernel_texts: dict[str, str] = {}


def as_json(value: object, non_finite: Callable[[str], object] = float) -> Any:
    """Structs, tuples and NumPy's scalars as JSON's own types. `non_finite` maps `Infinity`, `-Infinity` and `NaN`."""
    text = json.dumps(msgspec.to_builtins(value, enc_hook=methodcaller("item")))
    return json.loads(text, parse_constant=non_finite)
