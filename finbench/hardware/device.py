"""Plain records of what discovery found."""

from dataclasses import dataclass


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
