"""PyTorch, through torch.compile."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import torch

from finbench.backends.context import Context
from finbench.backends.libraries.context import LibraryContext
from finbench.backends.libraries.library import Library, cpu_of, gpu_of
from finbench.backends.program import Pending
from finbench.hardware.device import Device, Probe
from finbench.hardware.host import usable_cores
from finbench.spec import PRECISIONS, Array, OnArrays

_VERSION = str(torch.__version__)


def _gpu_kind() -> str | None:
    """ROCm's builds call their GPUs cuda too."""
    modules = {"cuda": torch.cuda, "xpu": torch.xpu, "mps": torch.backends.mps}
    return next((kind for kind, module in modules.items() if module.is_available()), None)


def _gpus() -> Iterator[Device]:
    kind = _gpu_kind()
    if kind == "mps":
        yield gpu_of(
            *("torch", "PyTorch", _VERSION, 0, "Apple GPU", "Apple"),
            precisions=("fp32",),
            integrated=True,
            memory_bytes=torch.mps.recommended_max_memory(),
        )
    elif kind:
        module = getattr(torch, kind)
        vendor = "Intel" if kind == "xpu" else "AMD" if torch.version.hip else "NVIDIA"
        for number in range(module.device_count()):
            facts = module.get_device_properties(number)
            address: list[Any] = [getattr(facts, f"pci_{part}_id", None) for part in ("domain", "bus", "device")]
            yield gpu_of(
                *("torch", "PyTorch", _VERSION, number, facts.name, vendor),
                precisions=("fp32", "fp64") if getattr(facts, "has_fp64", True) else ("fp32",),
                integrated=any(getattr(facts, name, False) for name in ("is_integrated", "is_integrated_gpu")),
                memory_bytes=facts.total_memory,
                pci_address=None if None in address else "{:04x}:{:02x}:{:02x}.0".format(*address),
            )


def probe() -> Probe:
    return Probe("torch", (*_gpus(), cpu_of("torch", "PyTorch", _VERSION)), notes=(f"PyTorch {_VERSION}",))


class Torch(Library):
    xp = torch
    compiler = f"PyTorch {_VERSION}"
    options = ("torch.compile", "fullgraph=True", "dynamic=False")

    def __init__(self, device: Device) -> None:
        number = device.id.removeprefix("torch:")
        self._device = torch.device("cpu" if number == "cpu" else f"{_gpu_kind()}:{number}")
        self._module = getattr(torch, self._device.type)
        if self._device.type in ("cuda", "xpu"):
            self._module.set_device(self._device)

    def constant(self, values: Array) -> Any:
        return torch.from_numpy(values).to(self._device)

    def to_host(self, array: Any) -> Array:
        return cast(Array, array.cpu().numpy())

    def filled(self, value: Array, shape: tuple[int, ...]) -> Any:
        return self.constant(value).expand(shape).clone()

    def normal(self, shape: tuple[int, ...], precision: str) -> Any:
        return torch.randn(shape, dtype=getattr(torch, PRECISIONS[precision]), device=self._device)

    def erf(self, x: Any) -> Any:
        return torch.erf(x)

    def highest(self, matrix: Any, count: int) -> Any:
        return matrix.topk(count, sorted=False).values

    def compile(self, function: OnArrays, precision: str) -> OnArrays:
        # Draws that are fused into a sum are never stored, but are slower to make. That pays only on a GPU, in fp64.
        stores_draws = self._device.type == "cpu" or precision == "fp32"
        options = {"fallback_random": stores_draws}
        return cast(OnArrays, torch.compile(function, fullgraph=True, dynamic=False, options=options))

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        torch.manual_seed(seed)

    def wait(self, arrays: Any) -> None:
        self._module.synchronize()

    def timed(self, work: Callable[[], Any]) -> Pending:
        if self._device.type == "cpu":
            return super().timed(work)
        start, end = (self._module.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()

        def seconds() -> float:
            self._module.synchronize()
            return float(start.elapsed_time(end)) / 1000

        return seconds

    def free_memory_bytes(self) -> int | None:
        module = self._module
        if self._device.type == "cpu":
            return None
        if self._device.type == "mps":
            return max(int(module.recommended_max_memory() - module.current_allocated_memory()), 0)
        try:
            return int(module.mem_get_info()[0] + module.memory_reserved() - module.memory_allocated())
        except RuntimeError:
            if self._device.type != "xpu":
                raise
            # Some of Intel's GPUs don't tell what is free, and other programs' memory then goes uncounted.
            return int(module.get_device_properties(self._device).total_memory - module.memory_allocated())


def open_device(device: Device, threads: int | None) -> Context:
    # Each size of a sweep is another compilation of the same code, and by default the ninth is refused.
    torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit = 2**20
    threads = threads or usable_cores()
    torch.set_num_threads(threads)
    return LibraryContext(device, Torch(device), threads)
