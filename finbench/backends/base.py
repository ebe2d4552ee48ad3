"""How a backend describes itself."""

import fnmatch
import importlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from finbench.hardware.device import Device, Fault, Probe
from finbench.hardware.system import Evidence

if TYPE_CHECKING:
    from finbench.backends.context import Context
    from finbench.spec import Benchmark, Implementation

# Variables about caches, threads, memory and messages change no compiled code, whichever compiler reads them.
_HARMLESS = (
    *("*CACHE*", "*THREAD*", "*CU_COUNT", "*AFFINITY", "*MEMORY_LIMIT", "*_DEVICES", "POCL_DEBUG", "*TRACING*"),
    *("*WARN*", "*DUMP*", "*DIAGNOSTICS", "*COLOR*", "*TRACEBACKS", "*SHOW_HELP", "NUMBA_*CUDA*"),
)


def matches(name: str, patterns: Iterable[str]) -> bool:
    # Windows puts every variable's name in capitals.
    return any(fnmatch.fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)


@dataclass(frozen=True, kw_only=True)
class Backend:
    # What --backend takes, and how prose writes it.
    name: str
    title: str
    # It runs the implementations that list this language.
    language: str
    # Whether its packages are installed, and what it offers if they are. A driver is asked in a child.
    is_installed: Callable[[], object] = lambda: False
    probe: Callable[..., Probe] = lambda: Probe("")
    # Whether the user's C++ compiler builds its kernels. `probe` then takes what `--compiler` was.
    takes_compiler: bool = False
    # The module whose `open_device(device, threads)` gives a Context. Importing it may load the driver.
    module: str
    # What follows the name in a device's id, as a regular expression.
    id_suffix: str = ""
    # Among devices of one type, the lowest is chosen.
    rank: Callable[[Device], int] = lambda device: 0
    # If so, neither `all` nor the lack of a better device chooses it.
    only_when_named: bool = False
    is_library: bool = False
    # Whether it can offer a GPU.
    reaches_gpus: bool = False
    # For a backend of one maker's GPUs alone: that maker, and what it needs, in words.
    only_maker: str | None = None
    needs: str = ""
    # Whether it has no driver to contain, and opens with 0 threads. It can then run in a user's process.
    runs_serially: bool = False
    # For a language of kernel texts: a word that only its texts hold, and whether it has arithmetic on vectors.
    text_marker: str | None = None
    has_vectors: bool = False
    # The language whose dialect its own includes, marker and all; and any change that it needs in the kernels' text.
    extends: str | None = None
    rewrite: Callable[[str], str] = lambda body: body
    # Whether it runs finbench's own kernels, whose operations are counted; or the reference, which has only fp64.
    runs_kernels: bool = False
    runs_reference: bool = False
    # An implementation that it brings along for any benchmark.
    own_implementation: Callable[["Benchmark"], "Implementation | None"] = lambda benchmark: None

    # Patterns for the environment variables that its drivers read; and by runtime, or None for all, those of them that
    # can change compiled code.
    variables: tuple[str, ...] = ()
    compiler_variables: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)
    # The names of those that change the code or the device, and whose values a record may therefore hold.
    recorded_variables: tuple[str, ...] = ()
    # The variables that a worker must start with to use so many threads.
    thread_variables: Callable[[Device, int], Mapping[str, str]] = lambda device, threads: {}
    # A shared library that a device's worker must load before any other.
    first_library: Callable[[Device], str | None] = lambda device: None
    # A function that a device's worker must call before it meets any case, or a plugin's code.
    prepare_worker: Callable[[], None] | None = None

    # For a maker whose GPU the system shows and no backend offers: the variables that can hide it, each with its maker;
    # what is known to be in the way; and failing both, what is likely to be.
    hiding_variables: Mapping[str, str] = field(default_factory=dict)
    gpu_obstacles: Callable[[Evidence, str], Iterable[Fault]] = lambda evidence, maker: ()
    guess_why_no_gpu: Callable[[Evidence, str], Iterable[Fault]] = lambda evidence, maker: ()
    # For `doctor`: more about its drivers; what is wrong with them; and the cause of a failure with this message.
    findings: Callable[[Evidence], Iterable[str]] = lambda evidence: ()
    diagnose: Callable[[Evidence], Iterable[Fault]] = lambda evidence: ()
    explain: Callable[[Device, str], Fault | None] = lambda device, message: None

    def open(self, device: Device, threads: int | None) -> "Context":
        return cast("Context", importlib.import_module(self.module).open_device(device, threads))

    def is_id(self, word: str) -> bool:
        return bool(re.fullmatch(self.name + self.id_suffix, word))

    def implementations(self, benchmark: "Benchmark") -> Sequence["Implementation"]:
        """The benchmark's implementations that this backend can run, with any that it brings along first."""
        known = filter(None, [self.own_implementation(benchmark), *benchmark.implementations])
        return [each for each in known if self.language in each.languages]

    def is_recorded(self, name: str, value: str) -> bool:
        """Whether a record may hold this variable's value.

        A compiler's switch that is a small number or a flag is safe.
        """
        is_switch = re.fullmatch(r"\d{1,4}|true|false|on|off|yes|no", value, re.IGNORECASE)
        compilers = (pattern for patterns in self.compiler_variables.values() for pattern in patterns)
        return matches(name, self.recorded_variables) or bool(is_switch and matches(name, compilers))

    def compiler_settings(self, runtime: str | None, environment: Mapping[str, object]) -> tuple[str, ...]:
        """The variables that may change what one of its devices' compilers makes, as sorted NAME=value."""
        patterns = [each for key in {None, runtime} for each in self.compiler_variables.get(key, ())]
        return tuple(
            f"{name}={value}"
            for name, value in sorted(environment.items())
            if value != "" and matches(name, patterns) and not matches(name, _HARMLESS)
        )
