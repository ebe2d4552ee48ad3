"""Small plugins for tests of the engine: many steps, a splittable vector output, and a reference that logs its work."""

import os
from pathlib import Path

import numpy as np

from finbench.spec import Aggregate, Benchmark, Check, Column, Count, Estimate, KernelText, Step, single_step

TEXT = """
#include "lib/items.h"

KERNEL begin(uint64 first, OUTPUT(real) pair) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        pair[2 * i] = (uint32)(first + i) % 1000;
        pair[2 * i + 1] = 0;
    }
}

KERNEL add(uint32 amount, GLOBAL real *pair) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) pair[2 * item_index(turn) + 1] += amount;
}

KERNEL largest(uint32 count, INPUT(real) pair, OUTPUT(real) top) {
    real most = 0;
    for (uint32 i = 0; i < count; i++) most = pair[2 * i] > most ? pair[2 * i] : most;
    if (thread_index() == 0) *top = most;
}
"""


def reference(problem, indices, inputs):
    # The checks on a plugin's code add problems with other seeds.
    if problem.params["log"] and problem.seed == 0:
        with Path(__file__).with_name("reference.log").open("a") as log:
            print(os.getpid(), len(indices), file=log)
    turns = problem.params["turns"]
    return {"pair": np.column_stack([indices % 1000, np.full(len(indices), turns * (turns - 1) / 2)])}


def steps(launch):
    yield Step("begin", [np.uint64(launch.first), "pair"])
    yield from (Step("add", [np.uint32(turn), "pair"]) for turn in range(launch.problem.params["turns"]))


def steps_with_top(launch):
    return [*steps(launch), Step("largest", [np.uint32(launch.count), "pair", "top"], groups=1)]


SHARED = {
    "parameters": (Count("turns", 3, 1, 5000, "additions"), Count("log", 0, 0, 1, "whether the reference logs")),
    "outputs": (Column("pair", "the item's number and a sum", shape=(2,)),),
    "reference": reference,
    "reference_s_per_item": lambda params: 1e-4 if params["log"] else 1e-7,
    "tolerances": lambda problem, inputs, expected: {"pair": 0},
    "default_size": 10**8,
}
COUNTING = Benchmark(
    name="counting", summary="Steps", implementations=(KernelText(source=TEXT, steps=steps),), **SHARED
)
TOP = Benchmark(
    name="top",
    summary="An aggregate from each chunk",
    aggregates=(Aggregate("top", "the largest number"),),
    checks=lambda problem, at, inputs, outputs: [Check("top", float(outputs["top"]), outputs["pair"][:, 0].max(), 0)],
    estimates=lambda problem, parts: {"top": Estimate(float(max(part["top"] for part in parts)))},
    implementations=(KernelText(source=TEXT, steps=steps_with_top),),
    **SHARED,
)
# Another way to do one of finbench's own.
SECOND = KernelText(
    of="black-scholes",
    name="second",
    source='#include "black_scholes.h"\n',
    steps=lambda launch: single_step(launch, kernel="black_scholes"),
)
