"""Plugins with columns of every kind, and what a plugin's author is told about a mistake."""

from pathlib import Path

import pytest

import finbench
from finbench.jobs.run.single import run_single
from support import cli, rows_of

pytestmark = pytest.mark.slow
TEMPLATE = """
from pathlib import Path
import numpy as np
from finbench.spec import *

def text(body, x="real", y="real"):
    return f'''#include "lib/items.h"
KERNEL mine(uint64 first, uint32 count, INPUT({{x}}) x, OUTPUT({{y}}) y) {{{{
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {{{{ uint32 i = item_index(turn); {{body}} }}}}
}}}}'''

def halved_in_place(problem, indices, inputs):
    inputs["x"][:] /= 2
    return {{"y": inputs["x"]}}

MINE = Benchmark(**dict(
    name="mine", summary="", default_size=100, inputs=(Column("x", ""),), outputs=(Column("y", ""),),
    generate=lambda problem, first, count: {{"x": np.ones(count)}},
    reference=lambda problem, indices, inputs: {{"y": 2 * inputs["x"]}},
    tolerances=lambda problem, inputs, expected: {{"y": 0}},
    implementations=(KernelText(source=text("y[i] = 2 * x[i];")),),
) | dict({changes}))
"""


def plugin(changes=""):
    Path("mine.py").write_text(TEMPLATE.format(changes=changes))
    return "mine.py"


def price(**settings):
    return finbench.price("mine", plugins="mine.py", **{"backend": "numpy", **settings})["y"].tolist()


def test_a_column_of_32_bit_integers_is_not_a_date():
    plugin('inputs=(Column("x", "", integer="int32"),), outputs=(Column("y", "", integer="int32"),)')
    Path("book.csv").write_text("x\n3\n")
    assert rows_of(cli("price mine book.csv --plugin mine.py --backend numpy").stdout) == [{"x": "3", "y": "6"}]


@pytest.mark.parametrize(("cell", "cause"), [(300, "outside the range 0 to 255"), (-1, "negative"), (2.7, "whole")])
def test_an_integer_input_is_never_wrapped_or_cut(cell, cause):
    plugin('inputs=(Column("x", "", integer="uint8"),)')
    assert price(x=[1, 100]) == [2, 200]
    with pytest.raises(finbench.InputError, match=cause):
        price(x=[1, cell])


def test_a_column_of_labels_takes_its_labels_and_nothing_else():
    plugin('inputs=(Column("x", "", labels=("buy", "sell")),)')
    assert price(x=["Sell", "buy"]) == [2, 0]
    with pytest.raises(finbench.InputError, match="isn't buy or sell"):
        price(x=[7])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            'outputs=(Column("y", "", integer="int64"),), reference=lambda p, at, _: {"y": 2**60 + at % 50}, '
            'implementations=(KernelText(source=text("y[i] = 1L << 60;", y="long")),)',
            "expected 1152921504606846977",
        ),
        (
            'reference=lambda p, at, _: {"y": at * np.nan}, implementations=(KernelText(source=text("")),)',
            "never written",
        ),
        ('generate=lambda p, first, count: {"x": np.random.RandomState(p.seed).rand(count)}', None),
        ('checks=lambda p, at, inputs, outputs: [Check("mean", outputs["y"].mean(), 2, 0)]', None),
    ],
    ids=["large integers", "an unwritten NaN", "a 32-bit seed", "inputs that must stay as they are"],
)
def test_what_is_wrong_fails_and_what_is_right_passes(pocl, changes, reason):
    (case,) = finbench.run("mine", plugins=plugin(changes), device=pocl.id).cases
    assert reason in case.reason if reason else case.status == "passed"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("reference=halved_in_place", "read-only (mine.py, line 13)"),
        ("generate=lambda *_: {}", "`generate` of mine doesn't give x"),
        ("tolerances=lambda *_: 1e-6", "must each return a dict"),
        ('tolerances={"y": 1e-6}', "`tolerances` must be a function"),
        ("reference_s_per_item=1e-6", "`reference_s_per_item` must be a function"),
        ('probes=({"step": 1},)', "probes set step, which isn't one of its parameters"),
        ("estimates=lambda *_: {}", "need an aggregate"),
        ('implementations=(KernelText(source=text(""), steps=lambda launch: []),)', "has no steps"),
        ('implementations=(KernelText(source="mine.h"),)', "give Path('mine.h')"),
    ],
)
def test_a_mistake_is_named(pocl, changes, cause):
    try:
        message = finbench.run("mine", plugins=plugin(changes), device=pocl.id, precision="fp64").cases[0].reason
    except finbench.FinbenchError as error:
        message = str(error)
    assert cause in message


def test_a_pricers_fraction_is_not_cut_to_an_integer():
    plugin('outputs=(Column("y", "", integer="int32"),)')
    with pytest.raises(finbench.InputError, match="must be whole numbers"):
        run_single("mine", lambda x: 2 * x + 0.9, plugins="mine.py")


def test_price_sees_an_edit_to_a_kernel_file(pocl):
    plugin('implementations=(KernelText(source=Path(__file__).with_name("mine.h")),)')
    kernel = "KERNEL mine(uint64 first, uint32 count, GLOBAL real *x, GLOBAL real *y) { y[0] = 2 * x[0]; }"
    Path("mine.h").write_text(kernel)
    assert price(x=[1], backend="opencl", device=pocl.id) == [2]
    Path("mine.h").write_text(kernel.replace("2 *", "3 *"))
    with pytest.raises(finbench.ValidationError, match="y is 3"):
        price(x=[1], backend="opencl", device=pocl.id)


def test_a_plugin_may_import_another_plugins_benchmark(pocl, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=":")
    Path("more.py").write_text(
        "from mine import MINE, KernelText, text\n"
        "MORE = KernelText(of=MINE.name, name='more', source=text('y[i] = x[i] + x[i];'))"
    )
    result = cli(f"run mine --device {pocl.id} --plugin {plugin()} --plugin more.py --implementation more")
    assert (result.returncode, "warning: The plugin" in result.words) == (0, False)
