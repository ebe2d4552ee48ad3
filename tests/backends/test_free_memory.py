"""What each kind of GPU is taken to have free, with simulated drivers and a simulated PyTorch."""

import importlib.util
import sys
from types import SimpleNamespace

import pytest

from finbench.backends import context
from finbench.backends.libraries.context import LibraryContext
from finbench.backends.opencl import queries
from finbench.backends.stopwatch import eviction_bytes
from support import gpu

GIB = 2**30
ON_TORCH = "finbench.backends.libraries.on_torch"


@pytest.mark.parametrize(
    ("maker", "integrated", "free"), [("nvidia", True, 100 * GIB), ("nvidia", False, GIB), ("amd", True, GIB)]
)
def test_only_nvidias_integrated_gpus_get_the_file_caches_memory(monkeypatch, maker, integrated, free):
    monkeypatch.setattr(context, "available_memory_bytes", lambda: 100 * GIB)
    library = SimpleNamespace(free_memory_bytes=lambda: GIB)
    assert LibraryContext(gpu("cupy:0", maker=maker, integrated=integrated), library).free_memory_bytes() == free


def test_a_full_amd_card_has_nothing_free_and_another_runtime_is_not_asked():
    rocm, mesa = (
        SimpleNamespace(extensions=names, global_free_memory_amd=[0, 0])
        for names in ("cl_amd_device_attribute_query", "")
    )
    assert (queries.free_bytes_amd(rocm), queries.free_bytes_amd(mesa)) == (0, None)


@pytest.fixture
def torch_with(monkeypatch):
    """Gives the one GPU that finbench finds through a PyTorch that has these functions for it, and its free memory."""

    def load(kind, **functions):
        modules = {name: SimpleNamespace(is_available=lambda: False) for name in ("cuda", "xpu", "mps")}
        modules[kind] = SimpleNamespace(is_available=lambda: True, set_device=lambda device: None, **functions)
        torch = SimpleNamespace(
            __version__="0+simulated",
            device=lambda name: SimpleNamespace(type=name.split(":")[0]),
            backends=SimpleNamespace(mps=modules["mps"]),
            **modules,
        )
        monkeypatch.setitem(sys.modules, "torch", torch)
        # A module that is made from its spec isn't registered, so no other test meets the simulation.
        spec = importlib.util.find_spec(ON_TORCH)
        spec.loader.exec_module(on_torch := importlib.util.module_from_spec(spec))
        device, _ = on_torch.probe().devices
        return device, on_torch.Torch(device).free_memory_bytes()

    return load


def cannot_tell():
    raise RuntimeError("The device (Arc) doesn't support querying the available free memory.")


@pytest.mark.parametrize(("mem_get_info", "free"), [(lambda: (5 * GIB, 12 * GIB), 7 * GIB), (cannot_tell, 11 * GIB)])
def test_an_intel_gpu_in_pytorch_has_its_free_memory_or_else_its_total(torch_with, mem_get_info, free):
    device, found = torch_with(
        "xpu",
        device_count=lambda: 1,
        get_device_properties=lambda _: SimpleNamespace(name="Arc", total_memory=12 * GIB, is_integrated_gpu=True),
        mem_get_info=mem_get_info,
        memory_reserved=lambda: 3 * GIB,
        memory_allocated=lambda: GIB,
    )
    assert (device.maker, device.integrated, found) == ("intel", True, free)


def test_an_apple_gpu_in_pytorch_has_metals_working_set_and_its_cache_is_evicted(torch_with):
    device, free = torch_with("mps", recommended_max_memory=lambda: 8 * GIB, current_allocated_memory=lambda: GIB)
    assert (free, eviction_bytes(device)) == (7 * GIB, GIB // 4)


def test_a_gpu_whose_memory_is_unknown_gets_the_largest_eviction():
    assert eviction_bytes(gpu("jax:0")) == eviction_bytes(gpu("jax:0", memory_bytes=80 * GIB)) > 0
