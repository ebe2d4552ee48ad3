"""A plugin file may import the modules beside it."""

import sys
from pathlib import Path

import pytest

import finbench
from finbench.modules import import_file

PLUGIN = """
import numpy as np
from beside import VALUE

from finbench.spec import Benchmark, Column

CONSTANT = Benchmark(
    name="constant",
    summary="One value",
    outputs=(Column("value", "the same for each item"),),
    reference=lambda problem, indices, inputs: {"value": np.full(len(indices), VALUE)},
    reference_s_per_item=lambda params: 0,
    tolerances=lambda problem, inputs, expected: {"value": 0},
    default_size=1,
)
"""


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def plugin_in(folder, value):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "beside.py").write_text(f"VALUE = {value}")
    Path(folder, "plugin.py").write_text(PLUGIN)
    return Path(folder, "plugin.py").absolute()


def test_a_plugin_with_a_module_beside_it_and_a_free_reference_runs_and_sees_edits():
    for value in (1.5, 2.5):
        run = finbench.run("constant", plugins=plugin_in("mine", value), backend="numpy", output="out.csv")
        assert (run.cases[0].reason, Path("out.csv").read_text()) == (None, f"value\n{value}\n")


def test_two_folders_modules_of_one_name_are_kept_apart():
    assert [import_file(plugin_in(folder, value)).VALUE for folder, value in (("a", 1), ("b", 2))] == [1, 2]
