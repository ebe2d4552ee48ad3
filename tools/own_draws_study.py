"""How often honest simulations fail the statistical checks: `python tools/own_draws_study.py RUNS`."""

import functools
import itertools
import os
import sys
from collections import Counter
from typing import Any

import numpy as np

from finbench.jobs.run.single import run_single

SIZES = (1, 3, 30, 1000, 50_000)
# At the money; a payoff in a thousand paths; hardly any spread; and a heavy tail.
TERMS: tuple[dict[str, float], ...] = ({}, {"strike": 250}, {"volatility": 1e-6}, {"volatility": 2})


def payoffs(real: type, seed: int, indices: Any, steps: int, **terms: Any) -> Any:
    expiry, rate, volatility = terms["expiry"], terms["rate"], terms["volatility"]
    walk = np.random.default_rng(seed).standard_normal((steps, len(indices))).sum(0) * np.sqrt(expiry / steps)
    last = terms["spot"] * np.exp((rate - terms["dividend"] - volatility**2 / 2) * expiry + volatility * walk)
    return (np.exp(-rate * expiry) * np.maximum(last - terms["strike"], 0)).astype(real)


def main() -> None:
    os.environ["FINBENCH_SAMPLING_SECONDS"] = "0.001"
    counts = Counter[str]()
    cases = itertools.cycle(itertools.product(SIZES, TERMS, (("fp32", np.float32), ("fp64", np.float64))))
    for seed, (size, terms, (precision, real)) in zip(range(int(sys.argv[1])), cases, strict=False):
        params = {"steps": 4, "type": "call", "spot": 100, "strike": 100, "expiry": 1, "volatility": 0.3} | terms
        pricer = functools.partial(payoffs, real)
        case = run_single("monte-carlo", pricer, True, size=size, seed=seed, params=params, precision=precision)
        counts[case.status] += 1
        if case.status != "passed":
            print(size, precision, terms, case.reason, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
