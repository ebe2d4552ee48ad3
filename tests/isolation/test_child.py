import os
import time

import pytest

from finbench.errors import DeviceError
from finbench.isolation import child as child_module
from finbench.isolation.child import Child
from finbench.selection import discovery


@pytest.fixture
def child():
    child = Child()
    yield child
    child.close()


def test_what_a_driver_prints_does_not_disturb_the_reply(child):
    assert child.call(os.write, 1, b"\x80noise\n" * 50_000) == 350_000
    assert child.call(os.getpid) != os.getpid()


def test_an_exit_is_reported_with_the_last_output(child):
    with pytest.raises(DeviceError, match=r"exited with code 7[\s\S]*last words"):
        child.call(exec, "import os; os.write(2, b'last words'); os._exit(7)")
    assert not child.alive


def test_silence_is_a_hang_but_slow_progress_is_not(child, monkeypatch):
    child.call(os.getpid)
    monkeypatch.setattr(child_module, "STALL_S", 1)
    steady = (
        "from finbench.isolation.serve import *\nfor _ in range(10): report_progress('working', 0); time.sleep(0.2)"
    )
    stages = []
    child.call(exec, steady, {}, on_progress=lambda stage, _: stages.append(stage))
    assert stages == ["working"] * 10
    with pytest.raises(DeviceError, match="No progress for 1 s"):
        child.call(time.sleep, 100)
    assert not child.alive


def test_a_crash_in_discovery_loses_only_that_backend(monkeypatch):
    monkeypatch.setenv("OCL_ICD_UNSEEN", "so that nothing is remembered")
    monkeypatch.setattr("finbench.backends.opencl.probe.probe_registered", os.abort)
    monkeypatch.setenv("OCL_ICD_VENDORS", ".")
    opencl, numba = discovery.discover(["opencl", "numba"])
    assert (opencl.devices, len(numba.devices)) == ((), 1)
    assert "Looking for opencl devices failed" in str(opencl.faults[0])


def test_a_childs_idle_blas_threads_do_not_spin_unless_the_user_says_so(child, monkeypatch):
    assert child.call(os.getenv, "OPENBLAS_THREAD_TIMEOUT") == "20"
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", "28")
    assert child_module.call_once(os.getenv, "OPENBLAS_THREAD_TIMEOUT") == "28"
