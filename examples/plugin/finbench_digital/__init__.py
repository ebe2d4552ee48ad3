"""digital: a cash-or-nothing option, which pays 1 if it ends in the money. It takes black-scholes's inputs."""

from pathlib import Path

import numpy as np

from finbench.benchmarks import BLACK_SCHOLES
from finbench.spec import CPU_VECTOR_WIDTH, Array, Benchmark, Column, Columns, KernelText, NumbaKernels, Problem, Shape

# The error that rounding leaves in the log of the moneyness, and in N(d), relative to their sizes.
ROUNDING = {"fp32": 1e-6, "fp64": 1e-14}


def chance_of_paying(option: Columns, nudge: Array | float = 0) -> Array:
    """N(±d2). With no variance left it is 0 or 1, and ½ exactly at the strike."""
    from scipy.special import ndtr

    side = np.where(option["type"] == 1, -1, 1)
    variance = option["volatility"] ** 2 * option["expiry"]
    moneyness = np.log(option["spot"] / option["strike"]) + (option["rate"] - option["dividend"]) * option["expiry"]
    distance = side * (moneyness - variance / 2) + nudge
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(ndtr(np.where(distance == 0, 0, distance / np.sqrt(variance))))


def reference(problem: Problem, indices: Array, option: Columns) -> Columns:
    return {"price": np.exp(-option["rate"] * option["expiry"]) * chance_of_paying(option)}


def tolerances(problem: Problem, option: Columns, expected: Columns) -> Columns:
    """Near the strike the price is steep in the moneyness, so that one's rounding is carried through the formula."""
    rounding, expiry = ROUNDING[problem.precision], option["expiry"]
    terms = np.log(option["spot"] / option["strike"]), option["rate"] * expiry, option["dividend"] * expiry
    nudge = rounding * (sum(map(np.abs, terms)) + option["volatility"] ** 2 * expiry + rounding)
    steepness = chance_of_paying(option, nudge) - chance_of_paying(option, -nudge)
    return {"price": np.exp(-option["rate"] * expiry) * (rounding * (1 + np.abs(terms[1])) + steepness) + 1e-37}


DIGITAL = Benchmark(
    name="digital",
    summary="Cash-or-nothing options that pay 1",
    items="options",
    default_size=5_000_000,
    parameters=BLACK_SCHOLES.parameters,
    inputs=BLACK_SCHOLES.inputs,
    generate=BLACK_SCHOLES.generate,
    rules=BLACK_SCHOLES.rules,
    outputs=(Column("price", "of a payment of 1", nonnegative=True),),
    reference=reference,
    reference_s_per_item=lambda params: 200e-9,
    tolerances=tolerances,
    tolerance_text={name: f"{rounding:g}, carried through the formula" for name, rounding in ROUNDING.items()},
    memory_bound=True,
    implementations=(
        KernelText(
            source=Path(__file__).with_name("digital.h"),
            cpu_shape=Shape(work_group_size=1, items_per_thread=256, vector_width=CPU_VECTOR_WIDTH),
        ),
        NumbaKernels(source=Path(__file__).with_name("on_cpu.py")),
    ),
)
