from types import SimpleNamespace

import pytest

from finbench.hardware import nvml
from support import gpu

NEW, OLD = "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"


class NVMLError(Exception):
    pass


def not_in_the_driver(_):
    raise NVMLError("Function Not Found")


@pytest.mark.parametrize(
    ("functions", "reasons"),
    [
        pytest.param({NEW: lambda _: 0x4}, {"power cap"}, id="old name removed"),
        pytest.param({NEW: lambda _: 0, OLD: lambda _: 0x4}, set(), id="new name first"),
        pytest.param({NEW: not_in_the_driver, OLD: lambda _: 0x20}, {"heat"}, id="old driver"),
        pytest.param({OLD: lambda _: 0x20}, {"heat"}, id="old bindings"),
        pytest.param({NEW: not_in_the_driver}, set(), id="neither"),
    ],
)
def test_throttling_is_read_under_whichever_name_there_is(monkeypatch, functions, reasons):
    library = SimpleNamespace(NVMLError=NVMLError, nvmlDeviceGetHandleByPciBusId=lambda _: "card", **functions)
    monkeypatch.setattr(nvml, "_library", lambda: library)
    assert nvml.Sensors(gpu("cuda:0", maker="nvidia", pci_address="0000:01:00.0")).throttles() == reasons
