"""A simulated CuPy with one GPU, on NumPy's arrays. It checks finbench's side of the calls, and nothing of CuPy's."""

import time
from types import SimpleNamespace

import numpy as np

__version__ = "0+simulated"
_FACTS = {"name": b"Simulated GPU", "integrated": 0, "totalGlobalMem": 2**28}
asarray, asnumpy = np.array, np.asarray


def __getattr__(name):
    return getattr(np, name)


def fuse(kernel_name):
    return lambda function: function


class _Event:
    def record(self):
        self.ms = 1000 * time.perf_counter()

    def synchronize(self):
        pass


class _RandomState:
    def __init__(self, seed, method):
        self.seed(seed)

    def seed(self, seed):
        self.standard_normal = np.random.default_rng(seed).standard_normal


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


random = SimpleNamespace(RandomState=_RandomState)
cuda = SimpleNamespace(
    runtime=SimpleNamespace(
        is_hip=False,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda number: _FACTS,
        memGetInfo=lambda: (2**28, 2**28),
    ),
    curand=SimpleNamespace(CURAND_RNG_PSEUDO_PHILOX4_32_10=161),
    Device=lambda number: SimpleNamespace(pci_bus_id="0000:FE:00.0", use=lambda: None),
    Event=_Event,
    get_current_stream=_Event,
    get_elapsed_time=lambda start, end: end.ms - start.ms,
)
