"""What holds each CUDA kernel back, by Nsight Compute's counters: `python tools/profile_kernels.py > profile.csv`."""

import csv
import subprocess
import sys
from typing import Any

CASES: list[tuple[str, str, int, dict[str, Any]]] = [
    ("black-scholes", "fp32", 50_000_000, {}),
    ("black-scholes", "fp64", 50_000_000, {}),
    ("greeks", "fp32", 50_000_000, {}),
    ("implied-vol", "fp64", 10_000_000, {}),
    ("monte-carlo", "fp32", 4_000_000, {}),
    ("monte-carlo", "fp64", 4_000_000, {}),
    ("bonds", "fp64", 1_000_000, {"dataset": "financebench"}),
    ("bonds", "fp64", 1_000_000, {}),
    ("binomial", "fp32", 1024, {"exercise": "european"}),
    ("binomial", "fp32", 1024, {}),
]
METRICS = {
    "nanoseconds": "gpu__time_duration.sum",
    "memory": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "issue": "smsp__issue_active.avg.pct_of_peak_sustained_elapsed",
    "multiplier": "sm__pipe_fmaheavy_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "fp64": "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "special": "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed",
    "threads": "smsp__thread_inst_executed_per_inst_executed.ratio",
}


def launch_each_once() -> None:
    import finbench
    from finbench.benchmarks.registry import registry
    from finbench.jobs.case import Case
    from finbench.spec import Problem

    device = next(device for device in finbench.devices() if device.backend == "cuda")
    for name, precision, size, params in CASES:
        benchmark = registry().find(name)
        with Case(
            Problem(benchmark, precision, size, {**benchmark.defaults, **params}, 0), device
        ).executor() as executor:
            executor.load(0, size)
            executor.start()()


def main() -> None:
    options = ["--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none"]
    command = ["ncu", *options, "--target-processes", "application-only", "--metrics", ",".join(METRICS.values())]
    output = subprocess.run(
        [*command, sys.executable, __file__, "launch"], stdout=subprocess.PIPE, text=True, check=False
    ).stdout
    # The first row under the header holds the units.
    launches = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]
    if len(launches) != len(CASES):
        sys.exit(f"ncu profiled {len(launches)} of {len(CASES)} launches:\n{output}")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("benchmark", "precision", "size", "setting", *METRICS))
    for (name, precision, size, params), launch in zip(CASES, launches, strict=True):
        values = (launch[metric].replace(",", "") for metric in METRICS.values())
        writer.writerow((name, precision, size, " ".join(f"{key}={value}" for key, value in params.items()), *values))


if __name__ == "__main__":
    launch_each_once() if sys.argv[1:] else main()
