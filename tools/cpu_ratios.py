"""finbench's CPU kernels against plain NumPy, in one run: `python tools/cpu_ratios.py`."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

import finbench
from finbench.benchmarks import BENCHMARKS, options
from finbench.benchmarks.base import Problem

OPTIONS, PATHS, STEPS = 4_000_000, 400_000, 250


def rate_of(work: int, function: Callable[[], object]) -> float:
    return work / statistics.median(timeit.repeat(function, number=1, repeat=7))


def plain_black_scholes() -> float:
    """The float64 formula on whole arrays, with two calls of the normal distribution."""
    benchmark = BENCHMARKS["black-scholes"]
    book = options.generate(Problem(benchmark, "fp64", OPTIONS, benchmark.defaults, 0), 0, OPTIONS)
    is_put, spot, strike, expiry, rate, dividend, volatility = book.values()

    def price() -> object:
        side = np.where(is_put, -1.0, 1.0)
        deviation = volatility * np.sqrt(expiry)
        d1 = (np.log(spot / strike) + (rate - dividend) * expiry) / deviation + deviation / 2
        asset, cash = spot * np.exp(-dividend * expiry), strike * np.exp(-rate * expiry)
        return side * (asset * ndtr(side * d1) - cash * ndtr(side * (d1 - deviation)))

    return rate_of(OPTIONS, price)


def plain_monte_carlo() -> float:
    """float32 normal draws, summed over the steps."""
    generator = np.random.default_rng(0)
    return rate_of(PATHS * STEPS, lambda: sum(generator.standard_normal(PATHS, np.float32) for _ in range(STEPS)))


def main() -> None:
    for name, size, plain in (
        ("black-scholes", OPTIONS, plain_black_scholes),
        ("monte-carlo", PATHS, plain_monte_carlo),
    ):
        baseline = plain()
        print(f"{name:<14}{'plain NumPy':<16}{baseline / 1e6:8.1f} M/s")
        for case in finbench.run(name, platform="cpu", backend="all", precision="fp32,fp64", size=size).cases:
            rate = case.throughput
            result = f"{rate / 1e6:8.1f} M/s {rate / baseline:6.1f}x" if rate else f"{case.status}: {case.reason}"
            print(f"{name:<14}{case.backend:<8}{case.precision:<8}{result}")


if __name__ == "__main__":
    main()
