"""What holds each CUDA kernel back, by Nsight Compute's counters: `python tools/profile_kernels.py > profile.csv`."""

import csv
import subprocess
import sys

# A benchmark, its precision and size, and its longest kernel if it has several.
CASES: list[tuple[str, str, int, str]] = [
    ("black-scholes", "fp32", 50_000_000, ""),
    ("black-scholes", "fp64", 50_000_000, ""),
    ("greeks", "fp32", 5_000_000, ""),
    ("implied-vol", "fp64", 1_000_000, ""),
    ("binomial", "fp32", 1024, ""),
    ("finite-difference", "fp32", 65_536, ""),
    ("monte-carlo", "fp32", 4_000_000, ""),
    ("monte-carlo", "fp64", 4_000_000, ""),
    ("quasi-monte-carlo", "fp32", 262_144, "price_paths"),
    ("longstaff-schwartz", "fp64", 200_000, "solve_and_step_back"),
    ("heston-greeks", "fp64", 25_000, "step_back"),
    ("libor", "fp32", 96_000, ""),
    ("cva", "fp32", 10_000, "revalue"),
    ("bonds", "fp64", 1_000_000, ""),
    ("repo", "fp64", 1_000_000, ""),
    ("value-at-risk", "fp32", 32_768, "find_returns"),
    ("value-at-risk", "fp64", 32_768, "find_returns"),
    ("autocallable", "fp32", 262_144, ""),
    ("heston-calibration", "fp64", 4096, ""),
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
    """Only one call of each is profiled: the middle one of its longest kernel."""
    from cuda.bindings import driver

    import finbench
    from finbench.benchmarks.registry import registry
    from finbench.jobs.case import Case
    from finbench.jobs.planning.earned_features import with_features
    from finbench.spec import Problem

    device = with_features(next(device for device in finbench.devices() if device.backend == "cuda"))
    for name, precision, size, kernel in CASES:
        benchmark = registry().find(name)
        problem = Problem(benchmark, precision, size, benchmark.defaults, 0)
        with Case(problem, device).executor().load(0, size) as chunk:
            chunk.upload()
            spans, steps = chunk.each_step(), chunk.executor.implementation.steps(chunk.launch)
            own = [number for number, step in enumerate(steps) if kernel in ("", step.kernel)]
            for span in spans[: own[len(own) // 2]]:
                span()()
            driver.cuProfilerStart()
            spans[own[len(own) // 2]]()()
            driver.cuProfilerStop()


def main() -> None:
    options = ["--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none"]
    options += ["--profile-from-start", "off", "--target-processes", "application-only"]
    command = ["ncu", *options, "--metrics", ",".join(METRICS.values())]
    output = subprocess.run(
        [*command, sys.executable, __file__, "launch"], stdout=subprocess.PIPE, text=True, check=False
    ).stdout
    # The first row under the header holds the units.
    launches = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]
    if len(launches) != len(CASES):
        sys.exit(f"ncu profiled {len(launches)} of {len(CASES)} launches:\n{output}")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("benchmark", "precision", "size", "kernel", *METRICS))
    for (name, precision, size, kernel), launch in zip(CASES, launches, strict=True):
        values = (launch[metric].replace(",", "") for metric in METRICS.values())
        writer.writerow((name, precision, size, kernel, *values))


if __name__ == "__main__":
    launch_each_once() if sys.argv[1:] else main()
