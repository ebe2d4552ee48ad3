"""The cases that a score is made of, and the records that ship as its reference results.

A score means the same for as long as its suite has the same number. A change to a case, or to the reference's record,
takes the next number. A built-in benchmark that isn't listed here is outside the suite, and has no part in a score.
"""

import functools
from pathlib import Path

from finbench.records.reading import Record, read_record
from finbench.records.result import CaseResult, assignments, settings_beyond
from finbench.records.traits import has_users_options

SUITE = 2
REFERENCE_SCORE = 1000
FOLDER = Path(__file__).with_name("reference")
# The record and the backend whose times score 1,000.
REFERENCE_FILE, REFERENCE_BACKEND = "h100.json", "cuda"
# Each benchmark's size and parameters. The seed is 0.
CASES = {
    "black-scholes": (5_000_000, "dataset=market"),
    "monte-carlo": (
        400_000,
        "dividend=0 expiry=1 payoff=european rate=0.06 spot=30 steps=250 strike=40 type=put volatility=0.2",
    ),
    "bonds": (1_000_000, "dataset=market"),
    "repo": (1_000_000, "dataset=market"),
    "greeks": (5_000_000, "dataset=market"),
    "implied-vol": (1_000_000, "dataset=market"),
    "binomial": (1024, "dataset=market exercise=american steps=2048"),
    "longstaff-schwartz": (200_000, "dividend=0 expiry=1 rate=0.06 spot=36 steps=50 strike=40 type=put volatility=0.2"),
    "heston-greeks": (
        25_000,
        "assets=5 correlation=0.4 dividend=0.05 exercise=bermudan expiry=1 greeks=all leverage=-0.7 long_variance=0.05 "
        "rate=0.03 reversion=1.5 spot=100 steps=252 strike=100 type=call variance=0.04 vol_of_vol=0.5",
    ),
    "libor": (96_000, "forward=0.05 greeks=all volatility=0.2"),
    "quasi-monte-carlo": (
        262_144,
        "dividend=0 expiry=1 payoff=asian rate=0.05 spot=100 steps=256 strike=100 type=call volatility=0.2",
    ),
    "finite-difference": (16_384, "dataset=market exercise=american nodes=256 steps=256"),
    "cva": (
        10_000,
        "assets=50 correlation=0.3 dates=20 hazard=0.02 horizon=5 long_share=0.6 netting_sets=20 rate=0.03 "
        "recovery=0.4 trades=2000",
    ),
}


def is_suite_case(case: CaseResult) -> bool:
    """Whether the case has the suite's size and parameters. One that the suite doesn't name must have its default."""
    if case.benchmark not in CASES:
        return False
    size, named = CASES[case.benchmark]
    wanted, changed = set(named.split()), set(settings_beyond(case, case.info.default_params))
    return case.size == size and changed <= wanted <= set(assignments(case.settings))


def why_not_scored(case: CaseResult) -> str | None:
    """Why a run of one of the suite's benchmarks can't count toward a score."""
    for is_outside, why in (
        (not is_suite_case(case), "at another size or with other parameters"),
        (case.seed != 0, "with another seed"),
        (case.kernel_source != "builtin", "with a kernel that isn't built in"),
        (has_users_options(case), "with build options"),
        (case.ranks > 1, "on several ranks"),
    ):
        if is_outside:
            return why
    return None


@functools.cache
def reference_records() -> list[Record]:
    return [read_record(path) for path in sorted(FOLDER.glob("*.json"))]


def reference_runs(benchmark: str, precision: str) -> list[CaseResult]:
    (record,) = (each for each in reference_records() if each.path.name == REFERENCE_FILE)
    wanted = (REFERENCE_BACKEND, benchmark, precision)
    return [case for case in record.cases if (case.backend, case.benchmark, case.precision) == wanted]
