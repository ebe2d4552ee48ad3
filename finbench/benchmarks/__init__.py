"""The benchmarks. Their modules import NumPy and the references late, so that `finbench list` starts quickly."""

from finbench.benchmarks.base import Benchmark
from finbench.benchmarks.binomial import BINOMIAL
from finbench.benchmarks.black_scholes import BLACK_SCHOLES
from finbench.benchmarks.bonds import BONDS
from finbench.benchmarks.greeks import GREEKS
from finbench.benchmarks.implied_vol import IMPLIED_VOL
from finbench.benchmarks.monte_carlo import MONTE_CARLO
from finbench.benchmarks.repo import REPO
from finbench.names import choose

BENCHMARKS = {
    benchmark.name: benchmark for benchmark in (BLACK_SCHOLES, MONTE_CARLO, BONDS, REPO, GREEKS, IMPLIED_VOL, BINOMIAL)
}


def find_benchmark(name: str) -> Benchmark:
    return BENCHMARKS.get(name) or BENCHMARKS[choose(name, BENCHMARKS, "benchmark")]
