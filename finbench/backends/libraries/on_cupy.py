"""CuPy, with its fusion of element-by-element functions."""

from collections.abc import Callable
from typing import Any, cast

import cupy
import cupyx.scipy.special

from finbench.backends.context import Context
from finbench.backends.libraries.context import LibraryContext
from finbench.backends.libraries.library import Library, gpu_of
from finbench.backends.program import Pending
from finbench.errors import describe
from finbench.hardware.device import Device, Probe
from finbench.spec import PRECISIONS, Array


def _gpu(number: int) -> Device:
    facts = cupy.cuda.runtime.getDeviceProperties(number)
    return gpu_of(
        *("cupy", "CuPy", cupy.__version__, number, facts["name"].decode()),
        vendor="AMD" if cupy.cuda.runtime.is_hip else "NVIDIA",
        integrated=bool(facts["integrated"]),
        memory_bytes=facts["totalGlobalMem"],
        pci_address=cupy.cuda.Device(number).pci_bus_id.lower(),
    )


def probe() -> Probe:
    notes = (f"CuPy {cupy.__version__}",)
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return Probe("cupy", notes=(*notes, describe(error)))
    return Probe("cupy", tuple(map(_gpu, range(count))), notes=notes)


class Cupy(Library):
    xp = cupy
    compiler = f"CuPy {cupy.__version__}"
    options = ("cupy.fuse",)
    _is_just_seeded = False

    def __init__(self, device: Device) -> None:
        cupy.cuda.Device(int(device.id.removeprefix("cupy:"))).use()
        self._generator = cupy.random.RandomState(0, cupy.cuda.curand.CURAND_RNG_PSEUDO_PHILOX4_32_10)

    def constant(self, values: Array) -> Any:
        return cupy.asarray(values)

    def to_host(self, array: Any) -> Array:
        return cast(Array, cupy.asnumpy(array))

    def normal(self, shape: tuple[int, ...], precision: str) -> Any:
        self._is_just_seeded = False
        return self._generator.standard_normal(shape, PRECISIONS[precision])

    def erf(self, x: Any) -> Any:
        return cupyx.scipy.special.erf(x)

    def sum_rows(self, matrix: Any) -> Any:
        """cuBLAS is faster at this than `sum` is."""
        return cupy.ones(len(matrix), matrix.dtype) @ matrix

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return cast(Callable[..., Any], cupy.fuse(kernel_name="fused")(function))

    def reseed(self, seed: int) -> None:
        """cuRAND's first draw after seeding waits for the GPU, so that is made here, and only when it is needed."""
        if seed != self.seed or not self._is_just_seeded:
            super().reseed(seed)
            self._generator.seed(seed)
            self._generator.standard_normal(2)
            self._is_just_seeded = True

    def wait(self, arrays: Any) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def timed(self, work: Callable[[], Any]) -> Pending:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        work()
        end.record()

        def seconds() -> float:
            end.synchronize()
            return float(cupy.cuda.get_elapsed_time(start, end)) / 1000

        return seconds

    def free_memory_bytes(self) -> int:
        return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())


def open_device(device: Device, threads: int | None) -> Context:
    return LibraryContext(device, Cupy(device))
