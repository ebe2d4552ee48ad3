"""Validated financial benchmarks for GPUs and CPUs. Importing finbench loads no driver."""

from pathlib import Path

# In a clone, kernels/ and reference/ lie beside this package, and Python started there finds it before any install.
if (Path(__file__).parent.parent / "kernels" / "dialect").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from finbench.api import compare, devices, export, history, price, run, score
from finbench.errors import DeviceError, FinbenchError, InputError, NoDeviceError, ReadingWarning, ValidationError
from finbench.hardware.device import Device
from finbench.records.comparison import Comparison
from finbench.records.history import History
from finbench.records.prices import Prices
from finbench.records.result import CaseResult, Run
from finbench.version import VERSION

__version__ = VERSION
__all__ = [
    "CaseResult",
    "Comparison",
    "Device",
    "DeviceError",
    "FinbenchError",
    "History",
    "InputError",
    "NoDeviceError",
    "Prices",
    "ReadingWarning",
    "Run",
    "ValidationError",
    "compare",
    "devices",
    "export",
    "history",
    "price",
    "run",
    "score",
]
