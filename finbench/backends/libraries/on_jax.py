"""JAX, through jax.jit."""

import os
from collections.abc import Callable
from typing import Any

# JAX would otherwise take three quarters of a GPU's memory from the other backends' workers.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np

from finbench.backends.context import Context
from finbench.backends.libraries.context import LibraryContext
from finbench.backends.libraries.events import Events
from finbench.backends.libraries.library import Library, cpu_of, gpu_of
from finbench.backends.program import Pending
from finbench.hardware.device import Device, Probe
from finbench.hardware.host import usable_cores
from finbench.spec import PRECISIONS, Array, OnArrays


def _memory_bytes(device: Any) -> int | None:
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return limit and int(limit)


def _is_amd(gpu: Any) -> bool:
    return "rocm" in gpu.client.platform_version


def probe() -> Probe:
    gpus = [
        gpu_of(
            *("jax", "JAX", jax.__version__, number, gpu.device_kind),
            vendor="AMD" if _is_amd(gpu) else "NVIDIA",
            memory_bytes=_memory_bytes(gpu),
        )
        for number, gpu in enumerate(jax.local_devices())
        if gpu.platform == "gpu"
    ]
    # Unless JAX_PLATFORMS leaves it out.
    has_cpu = "cpu" in (jax.config.jax_platforms or "cpu")
    cpus = [cpu_of("jax", "JAX", jax.__version__)] if has_cpu else []
    return Probe("jax", (*gpus, *cpus), notes=(f"JAX {jax.__version__}",))


class Jax(Library):
    xp = jnp
    compiler = f"JAX {jax.__version__}"
    options = ("jax.jit",)
    _key: Any

    def __init__(self, device: Device) -> None:
        number = device.id.removeprefix("jax:")
        self._device = jax.devices("cpu")[0] if number == "cpu" else jax.local_devices()[int(number)]
        jax.config.update("jax_default_device", self._device)
        self.reseed(0)
        self._marker = self.constant(np.zeros(1, np.float32))
        is_gpu = self._device.platform == "gpu"
        self._events = Events(_is_amd(self._device), self._device.local_hardware_id) if is_gpu else None

    def constant(self, values: Array) -> Any:
        # On a CPU it might otherwise share the memory of an array that is about to be refilled.
        return jax.device_put(values, self._device, may_alias=False).block_until_ready()

    def to_host(self, array: Any) -> Array:
        return np.asarray(array)

    def normal(self, shape: tuple[int, ...], precision: str) -> Any:
        self._key, key = jax.random.split(self._key)
        return jax.random.normal(key, shape, PRECISIONS[precision])

    def erf(self, x: Any) -> Any:
        return jax.lax.erf(x)

    def ndtr(self, x: Any) -> Any:
        """JAX's own is the faster on a GPU in fp32, and takes over twice as long in fp64."""
        is_faster = x.dtype == np.float32 and self._device.platform == "gpu"
        return jax.scipy.special.ndtr(x) if is_faster else super().ndtr(x)

    def highest(self, matrix: Any, count: int) -> Any:
        return jax.lax.top_k(matrix, count)[0]

    def compile(self, function: OnArrays, precision: str) -> OnArrays:
        @jax.jit  # type: ignore[untyped-decorator]
        def with_key(key: Any, arrays: dict[str, Any]) -> Any:
            """The key is an argument, so that another seed needs no compiling."""
            kept, self._key = self._key, key
            try:
                return function(**arrays)
            finally:
                self._key = kept

        return lambda **arrays: with_key(self._key, arrays)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._key = jax.random.key(seed)

    def wait(self, arrays: Any) -> None:
        jax.block_until_ready(arrays)

    def timed(self, work: Callable[[], Any]) -> Pending:
        """JAX offers no events, but DLPack makes another stream wait for an array, and an event can follow there.

        JAX runs a GPU's computations in order, so a tiny one just ahead of `work` marks its start.
        """
        if not (events := self._events):
            self.wait(self._key)
            return super().timed(work)
        (-self._marker).__dlpack__(stream=events.stream)
        events.record_start()
        for array in jax.tree.leaves(work()):
            array.__dlpack__(stream=events.stream)
        events.record_end()
        return events.seconds

    def free_memory_bytes(self) -> int | None:
        limit = _memory_bytes(self._device)
        return limit and limit - int(self._device.memory_stats()["bytes_in_use"])


def open_device(device: Device, threads: int | None) -> Context:
    jax.config.update("jax_enable_x64", True)
    # By default, a GPU's fp32 matrix products keep only 10 bits of each factor.
    jax.config.update("jax_default_matmul_precision", "highest")
    return LibraryContext(device, Jax(device), threads or usable_cores())
