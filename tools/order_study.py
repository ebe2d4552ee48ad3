"""Whether a case's time depends on what ran before it: `python tools/order_study.py DEVICE ORDERS`.

Each benchmark runs alone in a new process, and then in so many shuffled runs of them all.
"""

import random
import sys

import finbench
from finbench.benchmarks import BUILT_IN
from finbench.isolation.pool import close_all
from finbench.reporting.text import aligned, seconds


def times(device: str, names: list[str]) -> dict[str, float]:
    close_all()
    cases = finbench.run(names, device=device, tuned=False).cases
    if failed := [case for case in cases if case.status != "passed"]:
        sys.exit(f"{failed[0].benchmark}: {failed[0].reason}")
    return {case.benchmark: case.kernel_median_s or 0 for case in cases}


def main() -> None:
    device, names = sys.argv[1], [benchmark.name for benchmark in BUILT_IN]
    alone = {}
    for name in names:
        alone[name] = times(device, [name])[name]
        print(name, seconds(alone[name]), file=sys.stderr, flush=True)
    orders = [times(device, random.Random(seed).sample(names, len(names))) for seed in range(int(sys.argv[2]))]
    rows = [[name, seconds(own), *(f"{each[name] / own - 1:+.1%}" for each in orders)] for name, own in alone.items()]
    print(*aligned([["benchmark", "alone", *(f"order {n + 1}" for n in range(len(orders)))], *rows], 120), sep="\n")


if __name__ == "__main__":
    main()
