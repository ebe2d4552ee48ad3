import dataclasses
import json
from pathlib import Path

import pytest

import finbench
from finbench.jobs.case import Case
from finbench.jobs.planning import tuned_shapes as cache
from finbench.jobs.tune import trial
from finbench.jobs.tune.search import search
from finbench.jobs.tune.trial import Trial
from finbench.spec import Shape
from support import cli, edited, gpu, problem, saved_rows

AXES = {"work_group_size": (32, 64, 128), "items_per_thread": (1, 2, 4)}
GPU = gpu("cuda:0", max_work_group_size=1024)
CASE = problem("black-scholes")


def test_the_search_finds_the_fastest_shape_that_is_right():
    def attempt(shape):
        if shape.items_per_thread == 4:
            return Trial(shape, failure="wrong", is_wrong=True)
        return Trial(shape, 1 / shape.work_group_size / shape.items_per_thread)

    result = search(Shape(32, 1), AXES, attempt)
    assert (result.winner, result.default) == (Trial(Shape(128, 2), 1 / 256), Trial(Shape(32, 1), 1 / 32))


def test_one_lucky_time_does_not_displace_the_default():
    luck = {Shape(64, 1): 0.5}
    assert search(Shape(32, 1), AXES, lambda shape: Trial(shape, luck.pop(shape, 1.0))).winner.shape == Shape(32, 1)


def test_a_kept_shape_is_only_for_its_device_driver_and_kernel(monkeypatch):
    cache.keep(Case(CASE, GPU), Shape(64, 2))
    assert cache.tuned_shape(
        Case(dataclasses.replace(CASE, size=7000), dataclasses.replace(GPU, id="cuda:1"))
    ) == Shape(64, 2)
    for change in ({"name": "Another"}, {"driver": "2"}, {"backend": "opencl"}):
        assert cache.tuned_shape(Case(CASE, dataclasses.replace(GPU, **change))) is None
    assert cache.tuned_shape(Case(problem("black-scholes", "fp64"), GPU)) is None
    monkeypatch.setattr(cache, "kernel_text", lambda *_: "another text")
    assert cache.tuned_shape(Case(CASE, GPU)) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: "[" * 9999,
        lambda text: text.replace(": 64", ": 0"),
        lambda text: text.replace(": 64", ": 64.0"),
    ],
)
def test_a_damaged_entry_is_not_used(damage):
    cache.keep(Case(CASE, GPU), Shape(64, 2))
    (path,) = cache.folder().iterdir()
    path.write_text(damage(path.read_text()))
    assert cache.tuned_shape(Case(CASE, GPU)) is None


def test_a_run_uses_and_records_the_kept_shape_unless_told_not_to(text_device):
    default = cache.default_shape(Case(CASE, text_device))
    shape = dataclasses.replace(default, items_per_thread=4)
    cache.keep(Case(CASE, text_device), shape)
    for tuned, expected in ((True, shape), (False, default)):
        (case,) = finbench.run("black-scholes", device=text_device.id, size=1000, tuned=tuned).cases
        assert (case.status, case.details["tuned"]) == ("passed", tuned)
        assert case.details["launch_shape"]["items_per_thread"] == expected.items_per_thread


def test_a_shape_that_gives_wrong_answers_gets_no_time(text_device, monkeypatch):
    text = edited(
        "black-scholes", text_device.backend, ("turn < ITEMS_PER_THREAD", "turn < ITEMS_PER_THREAD && turn != 3")
    )
    monkeypatch.setattr("finbench.backends.text.kernel_text", lambda *_: text)
    monkeypatch.setattr(trial, "_work", {})
    default = cache.default_shape(Case(CASE, text_device))
    right, wrong = (
        trial.try_shape(
            Case(
                problem("black-scholes", size=5000), text_device, shape=dataclasses.replace(default, items_per_thread=n)
            )
        )
        for n in (1, 4)
    )
    assert right.seconds > 0
    assert (wrong.seconds, wrong.is_wrong) == (None, True)
    assert "never written" in wrong.failure


@pytest.mark.slow
def test_tune_keeps_a_shape_that_a_run_then_uses_and_an_unwritable_cache_is_harmless(text_device):
    tune = f"tune black-scholes --device {text_device.id} --size 5k"
    assert cli(tune).returncode == 0
    (entry,) = (json.loads(path.read_text()) for path in cache.folder().iterdir())
    assert all(entry["shape"][name] in values for name, values in cache.axes_of(Case(CASE, text_device)).items())
    assert "Tuned launch shape" in cli(f"run black-scholes --device {text_device.id} --size 5k").stdout
    assert saved_rows()[0]["status"] == "passed"

    Path("file").touch()
    unwritable = cli(tune, env={"FINBENCH_TUNING_DIR": "file/tuning"})
    assert (unwritable.returncode, "Not kept" in unwritable.words) == (0, True)


def test_a_small_sizes_shape_is_not_used_for_a_large_run():
    large = problem("black-scholes", size=10**7)
    cache.keep(Case(CASE, GPU), Shape(32, 1))
    assert cache.tuned_shape(Case(large, GPU)) is None
    cache.keep(Case(large, GPU), Shape(64, 2))
    sizes = (10, 1000, 10**6)
    found = [cache.tuned_shape(Case(problem("black-scholes", size=size), GPU)).work_group_size for size in sizes]
    assert found == [64, 32, 64]


def test_numba_has_nothing_to_tune():
    result = cli("tune --backend numba")
    assert (result.returncode, "no launch shape" in result.words) == (2, True)
