"""A plugin with all that the first seven benchmarks lack.

`shares` gives each position's share of the whole book under several scenarios. It has two kernels, a table, scratch, a
vector output that depends on every item, an aggregate, a check on the whole, and many estimates.
"""

from pathlib import Path

import numpy as np
from numba import prange

from finbench.kernels.numba.moments import store_moments
from finbench.spec import (
    Aggregate,
    Benchmark,
    Check,
    Column,
    Count,
    Estimate,
    KernelText,
    Mean,
    NumbaKernels,
    Scratch,
    Shape,
    Step,
    Table,
    uniforms,
)

TILE = 512
TEXT = """
#include "lib/items.h"
#include "lib/moments.h"

KERNEL add_tiles(uint32 count, INPUT(real) size, OUTPUT(real) sums) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    scalar sum = 0, unused = 0;
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) sum += item_index(turn) < count ? size[item_index(turn)] : 0;
    sum_over_group(&sum, &unused, scratch);
    if (thread_index() == 0) sums[group_index()] = sum;
}

KERNEL divide(uint32 count, uint32 tiles, uint32 scenarios, INPUT(real) weight, INPUT(real) size, INPUT(real) sums,
              OUTPUT(real) share, OUTPUT(real) total, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    scalar sum = 0, unused = 0;
    for (uint32 tile = thread_index(); tile < tiles; tile += STRIDE * WORK_GROUP_SIZE) {
        for (uint32 n = tile; n < min(tile + STRIDE * WORK_GROUP_SIZE, tiles); n += WORK_GROUP_SIZE) sum += sums[n];
    }
    sum_over_group(&sum, &unused, scratch);
    if (group_index() == 0 && thread_index() == 0) *total = sum;
    for (uint32 k = 0; k < scenarios; k++) {
        real values[ITEMS_PER_THREAD];
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            uint32 i = item_index(turn);
            share[i * scenarios + k] = values[turn] = weight[k] * size[i] / sum;
        }
        store_moments(values, count, 1 / sum, scratch, moments + 4 * ((scenarios - 1) * group_index() + k));
    }
}
"""


def add_tiles(count, size, sums):
    for tile in prange(sums.size):
        sums[tile] = size[tile * TILE : min((tile + 1) * TILE, count)].sum()


def divide(count, tiles, scenarios, weight, size, sums, share, total, moments):
    total[0] = sums.sum()
    for tile in prange(tiles):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        for k in range(np.int64(scenarios)):
            for i in range(start, stop):
                share[i, k] = weight[k] * size[i] / total[0]
            store_moments(share[start:stop, k], moments[4 * (np.int64(tile) * scenarios + k) :])


def steps(launch):
    count, tiles, scenarios = map(np.uint32, (launch.count, launch.tiles, launch.problem.params["scenarios"]))
    yield Step("add_tiles", [count, "size", "sums"])
    yield Step("divide", [count, tiles, scenarios, "weight", "size", "sums", "share", "total", "share_moments"])


def reference(problem, indices, inputs):
    total = inputs["size"].sum()
    return {"share": np.outer(inputs["size"], problem.tables["weight"]) / total, "total": total}


def tolerances(problem, inputs, expected):
    return {name: 64 * np.finfo(problem.real).eps * values for name, values in expected.items()}


def checks(problem, indices, inputs, outputs):
    yield Check("sum of the first shares", outputs["share"][:, 0].sum(dtype=float), 1, 64 * np.finfo(problem.real).eps)


def scratch(launch):
    return {"sums": Scratch(launch.tiles)}


SHARES = Benchmark(
    name="shares",
    summary="Positions' shares of a book",
    items="positions",
    default_size=100_003,
    parameters=(Count("scenarios", 3, 1, 80, "weights to apply"),),
    tables=(Table("weight", "of each scenario", lambda problem: 1 / np.arange(1, problem.params["scenarios"] + 1)),),
    inputs=(Column("size", "of a position"),),
    outputs=(Column("share", "of the book, weighted", shape=lambda problem: (problem.params["scenarios"],)),),
    aggregates=(Aggregate("total", "of all the positions"),),
    splittable=False,
    generate=lambda problem, first, count: {"size": 1 + uniforms(problem.seed, "size", first, count)},
    reference=reference,
    tolerances=tolerances,
    checks=checks,
    means=(Mean("share", lambda problem: [f"share_{k}" for k in range(problem.params["scenarios"])]),),
    estimates=lambda problem, aggregates: {"total": Estimate(float(aggregates[0]["total"]))},
    implementations=(
        KernelText(
            source=TEXT,
            steps=steps,
            scratch=scratch,
            gpu_shape=Shape(64, 4, own={"stride": 1}),
            cpu_shape=Shape(8, 16, own={"stride": 1}),
            gpu_tunable={"stride": (1, 2), "work_group_size": (64,), "items_per_thread": (4,)},
            cpu_tunable={"stride": (1, 2), "work_group_size": (8,), "items_per_thread": (16,)},
        ),
        NumbaKernels(source=Path(__file__), steps=steps, scratch=scratch),
    ),
)
