"""Plain records of what discovery found."""

from dataclasses import asdict, dataclass
from typing import Any

# The provider of the features that belong to no maker.
STANDARD = "standard"
USUAL_WAVE_SIZE = 32


@dataclass(frozen=True)
class Feature:
    """A feature of kernels/lib/features.h, in one precision, from one of the files in kernels/features/."""

    name: str
    precision: str
    provider: str

    @property
    def is_native(self) -> bool:
        """Whether it is made of OpenCL's own native_* functions, with nothing of a maker's or an extension's."""
        return self.provider == STANDARD and self.name != "shuffle"


@dataclass(frozen=True)
class Compiler:
    """A C++ compiler that is installed here."""

    path: str
    # The user's own, which follow finbench's.
    flags: tuple[str, ...]
    # Such as GCC, Clang, Intel or nvcc.
    family: str
    version: str
    # What `--compiler` was, if it was given.
    command: str | None = None

    def __str__(self) -> str:
        return f"{self.family} {self.version}".strip()


@dataclass(frozen=True)
class PortLibrary:
    """A port's file, and what it says of itself."""

    path: str
    hash: str
    name: str
    compiler: str
    flags: tuple[str, ...]
    benchmarks: tuple[str, ...]
    # The parameters, precision and size that it can't vary, each with its value.
    only: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Device:
    """One device, as one backend offers it. A GPU that has CUDA and OpenCL is two devices."""

    id: str
    backend: str
    name: str
    # gpu, cpu, accelerator or simulator.
    type: str
    vendor: str
    platform: str
    driver: str
    # amd, nvidia, intel or apple, for a GPU of theirs. Never set for a CPU.
    maker: str | None = None
    runtime: str | None = None
    precisions: tuple[str, ...] = ("fp32", "fp64")
    integrated: bool = False
    compute_units: int = 1
    memory_bytes: int | None = None
    max_buffer_bytes: int | None = None
    max_work_group_size: int | None = None
    max_clock_mhz: int | None = None
    pci_address: str | None = None
    # On an AMD GPU, the threads that run in step. A smaller work-group leaves lanes idle.
    wavefront_size: int | None = None
    # Whether the runtime's built-in functions are broken, so that kernels get finbench's own.
    own_builtins: bool = False
    # Where an OpenCL driver came from, in words; its file; and whether the loader finds it without finbench's help.
    origin: str | None = None
    library: str | None = None
    registered: bool = True
    # For a backend that builds C++: the compiler, its name for a GPU's instruction set, and any limit on its vectors.
    compiler: Compiler | None = None
    architecture: str | None = None
    max_vector_bytes: int | None = None
    # The library that offers it, for `--port`. Its `platform` is then the port's programming model.
    port: PortLibrary | None = None
    # Once it is chosen for a job: the features that it has earned, and whether only native ones were allowed.
    features: tuple[Feature, ...] = ()
    portable: bool = False

    @property
    def wave_size(self) -> int:
        """The threads that a shuffle is asked to reach."""
        return self.wavefront_size or USUAL_WAVE_SIZE

    def facts(self) -> dict[str, Any]:
        """What discovery found. The features belong to a job, and each of its rows has those that it used."""
        facts = {name: value for name, value in asdict(self).items() if name not in ("features", "portable", "port")}
        return facts | {"compiler": str(self.compiler) if self.compiler else None}


@dataclass(frozen=True)
class Fault:
    """Something wrong with the machine, and what to do about it."""

    backend: str
    problem: str
    advice: str = ""
    commands: tuple[str, ...] = ()
    # Whose GPU it keeps from working, if it is known to.
    maker: str | None = None

    def __str__(self) -> str:
        return "\n".join([f"{self.problem} {self.advice}".strip(), *(f"    {line}" for line in self.commands)])


@dataclass(frozen=True)
class Probe:
    """What one backend reported."""

    backend: str
    devices: tuple[Device, ...] = ()
    # The names of OpenCL platforms that offer no device.
    empty_platforms: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()
    # For each device that is offered but can't compile the kernels, and so is left out: why.
    unusable: tuple[Fault, ...] = ()
    # Versions and paths for a bug report.
    notes: tuple[str, ...] = ()
    installed: bool = True
    platform_count: int = 0


def failed_probe(backend: str, error: Exception) -> Probe:
    advice = "The other backends still work, and --backend leaves this one out."
    return Probe(backend, faults=(Fault(backend, f"Looking for {backend} devices failed. {error}\n", advice),))
