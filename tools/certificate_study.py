"""How near honest kernels come to failing a certificate: `python tools/certificate_study.py DEVICE SEEDS`.

Half of the seeds take the default parameters, and half take some drawn from wide ranges. A third are checked by
blocks, as large problems are.
"""

import sys
from typing import Any

import numpy as np

import finbench
from finbench.benchmarks import HESTON_GREEKS, LONGSTAFF_SCHWARTZ, certificates
from finbench.errors import InputError
from finbench.jobs.case import Case
from finbench.jobs.planning.earned_features import with_features
from finbench.spec import PRECISIONS, Benchmark, Params, Problem

# Each is drawn evenly in its logarithm.
POSITIVE = {
    "spot": (20, 400),
    "strike": (20, 400),
    "expiry": (0.02, 15),
    "volatility": (0.002, 1.2),
    "variance": (0.002, 0.5),
    "long_variance": (0.002, 0.5),
    "reversion": (0.1, 10),
    "vol_of_vol": (0.0002, 2),
}
SIGNED = {"rate": (-0.03, 0.15), "dividend": (0, 0.12), "leverage": (-1, 0.6), "correlation": (-0.3, 0.95)}
BY_BLOCKS = {"_LONGEST_SCENARIO_S": 0, "_LONGEST_BASE_CASE_S": 0, "BLOCK_PATHS": 512}


def params_for(benchmark: Benchmark, generator: np.random.Generator, is_wide: bool) -> Params:
    while True:
        drawn: dict[str, Any] = {"steps": int(generator.choice([2, 5, 12, 50, 250])), "assets": 3}
        if is_wide:
            drawn |= {name: float(np.exp(generator.uniform(*np.log(ends)))) for name, ends in POSITIVE.items()}
            drawn |= {name: generator.uniform(*ends) for name, ends in SIGNED.items()}
            drawn |= {"type": str(generator.choice(["call", "put"])), "assets": int(generator.choice([1, 3]))}
        params = {name: drawn.get(name, default) for name, default in benchmark.defaults.items()}
        try:
            benchmark.check_params(params)
        except InputError:
            continue
        return params


def main() -> None:
    device = with_features(next(each for each in finbench.devices() if each.id == sys.argv[1]))
    seeds = int(sys.argv[2])
    usual = {name: vars(certificates)[name] for name in BY_BLOCKS}
    for benchmark in (LONGSTAFF_SCHWARTZ, HESTON_GREEKS):
        for precision in PRECISIONS:
            ratios = []
            for seed in range(seeds):
                generator = np.random.default_rng(seed)
                params, size = params_for(benchmark, generator, seed % 2 == 1), int(10 ** generator.uniform(0, 3.3))
                if benchmark is HESTON_GREEKS and seed % 16 > 1:
                    params = {**params, "greeks": "none"}
                vars(certificates).update(BY_BLOCKS if seed % 3 == 0 else usual)
                with Case(Problem(benchmark, precision, size, params, seed), device).executor().load(0, size) as chunk:
                    chunk.round_trip()
                    verdict = chunk.verify()
                ratios.append(max(verdict.error_ratio, *(check.error_ratio for check in verdict.checks.values())))
                if verdict.failure:
                    print(f"seed {seed}, {size} paths, {params}: {verdict.failure}")
            failures = sum(ratio > 1 for ratio in ratios)
            print(f"{benchmark.name} {precision}: {failures} of {seeds} failed; worst error ratio {max(ratios):.2f}")


if __name__ == "__main__":
    main()
