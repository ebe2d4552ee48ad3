"""How often honest kernels fail the checks on code that isn't built in: `python tools/audit_study.py DEVICE RUNS`.

Each run is an unedited kernel text, given as `--kernel`, while other programs start and stop on every core.
"""

import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import finbench
from finbench.backends.source import kernel_text, text_implementation
from finbench.benchmarks import BLACK_SCHOLES, BONDS, MONTE_CARLO
from finbench.hardware.host import usable_cores

HOG = """
import os, random, time
parent = os.getppid()
while os.getppid() == parent:
    end = time.monotonic() + 10 ** random.uniform(-3, 0.3)
    while time.monotonic() < end:
        pass
    time.sleep(10 ** random.uniform(-3, 0.3))
"""
CASES = list(itertools.product((1, 1000, 20_000), (BLACK_SCHOLES, BONDS, MONTE_CARLO)))


def main() -> None:
    device, runs = sys.argv[1], int(sys.argv[2])
    language, counts = device.partition(":")[0], Counter[str]()
    hogs = [subprocess.Popen([sys.executable, "-c", HOG]) for _ in range(2 * usable_cores())]
    try:
        with tempfile.TemporaryDirectory() as folder:
            for seed, (size, benchmark) in zip(range(runs), itertools.cycle(CASES)):
                file = Path(folder, "kernel")
                file.write_text(kernel_text(benchmark, text_implementation(benchmark, language), language, "fp32"))
                params = {"steps": 20} if benchmark is MONTE_CARLO else {}
                (case,) = finbench.run(
                    benchmark.name, device=device, kernel=file, size=size, seed=seed, params=params
                ).cases
                counts[case.status] += 1
                counts["found busy"] += case.info.busy
                counts["took over 3 rounds"] += bool(case.info.audit and len(case.info.audit.new_s) > 3)
                if case.reason:
                    print(benchmark.name, size, case.reason)
    finally:
        for hog in hogs:
            hog.kill()
    print(dict(counts))


if __name__ == "__main__":
    main()
