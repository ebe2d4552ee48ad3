import dataclasses

import pytest

from finbench.backends.opencl import pocl_trial
from finbench.errors import DeviceError
from finbench.hardware.device import Fault
from finbench.jobs.case import Case
from finbench.selection.selector import ranked
from support import edited, gpu, problem

WHEEL = gpu("opencl:0:0", type="cpu", runtime="pocl", library="libpocl.so", memory_bytes=2**40)


@pytest.fixture
def answers(monkeypatch, tmp_path):
    """What the next trials give, in turn."""
    monkeypatch.setattr(pocl_trial.platformdirs, "user_cache_dir", lambda _: tmp_path)
    queued = []

    def call_once(*_, **__):
        if isinstance(answer := queued.pop(0), str):
            raise DeviceError(answer)
        return answer

    monkeypatch.setattr(pocl_trial, "call_once", call_once)
    return queued


@pytest.mark.parametrize(("trials", "own"), [([True], False), ([False, True], True), (["SIGABRT", True], True)])
def test_a_verdict_is_found_once_for_each_runtime(answers, trials, own):
    answers += [*trials, True]
    assert [pocl_trial.tried(WHEEL).own_builtins for _ in range(2)] == [own, own]
    assert not pocl_trial.tried(dataclasses.replace(WHEEL, driver="7.1")).own_builtins
    assert answers == []


def test_a_pocl_older_than_the_cpu_is_left_out_with_the_fix(answers):
    answers.append("error: unknown target CPU 'generic'")
    fault = pocl_trial.tried(WHEEL)
    assert isinstance(fault, Fault)
    assert "intel-opencl-rt" in str(fault)


def test_trouble_that_may_pass_is_not_remembered(answers):
    answers += ["no linker", "no linker", False, True]
    assert [pocl_trial.tried(WHEEL).own_builtins for _ in range(2)] == [False, True]


def test_a_sound_runtime_outranks_a_mismatched_one():
    order = [gpu("opencl:1:0", type="cpu", memory_bytes=1), dataclasses.replace(WHEEL, own_builtins=True)]
    assert ranked(reversed(order)) == order


def test_a_build_log_keeps_the_files_line_numbers_after_finbenchs_builtins(pocl):
    text = edited("black-scholes", "opencl", ("real density = f.asset", "real density = assset"))
    line = text.partition("assset")[0].count("\n") + 1
    with pytest.raises(DeviceError, match=f":{line}:"):
        Case(problem("black-scholes"), dataclasses.replace(pocl, own_builtins=True), edited_text=text).executor()
