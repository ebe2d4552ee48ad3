"""The benchmarks. Their modules import NumPy and the references late, so that `finbench list` starts quickly."""

from finbench.benchmarks.base import Benchmark
from finbench.benchmarks.black_scholes import BLACK_SCHOLES
from finbench.benchmarks.monte_carlo import MONTE_CARLO
from finbench.names import choose

BENCHMARKS = {benchmark.name: benchmark for benchmark in (BLACK_SCHOLES, MONTE_CARLO)}


def find_benchmark(name: str) -> Benchmark:
    return BENCHMARKS[choose(name, BENCHMARKS, "benchmark")]
