"""Each benchmark's declared operations and bytes, beside Nsight Compute's counts for its CUDA kernels.

`python tools/count_operations.py [BENCHMARK] [NAME=VALUE]...` prints a CSV, with the figures for one item.

The declared formulas' constants were fitted to these counts on an H100, at the default sizes, and the operations agree
to 3%. binomial does more, since its threads also compute nodes beyond the tree's edge. value-at-risk seems to do far
less, since these counters leave out the matrix units. autocallable declares a path that is never called, which a
record scales by the share of the steps that were taken. The counted bytes are the traffic to memory. They are far lower
where a case fits the cache, and higher where arrays spill or paths are read again. Away from the fitted parameters a
formula can be 8% out.
"""

import csv
import itertools
import subprocess
import sys

import finbench
from finbench.jobs.case import Case
from finbench.jobs.options import Options
from finbench.jobs.planning.plan import cases_for
from finbench.jobs.planning.request import read_request

# A multiply-add is two operations.
WEIGHTS = {"add": 1, "mul": 1, "fma": 2}
FLOPS = {
    f"smsp__sass_thread_inst_executed_op_{kind}{name}_pred_on.sum": n for kind in "fd" for name, n in WEIGHTS.items()
}
BYTES = {"dram__bytes_read.sum": 1, "dram__bytes_write.sum": 1}


def cases(words: list[str]) -> list[Case]:
    params = dict(word.split("=") for word in words if "=" in word)
    names = [word for word in words if "=" not in word] or "all"
    request = read_request(names, Options(params=params, precision="fp32,fp64", tuned=False))
    return cases_for(request, [next(device for device in finbench.devices() if device.backend == "cuda")])


def launch_each_once(words: list[str]) -> None:
    for case in cases(words):
        with case.executor().load(0, case.problem.size) as chunk:
            chunk.upload()
            chunk.start()()
            print("steps", len(chunk.each_step()), flush=True)


def totals(words: list[str], metrics: dict[str, int]) -> list[float]:
    """For each case. The caches are left alone, so that a kernel finds there what the one before it wrote."""
    options = ["--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none", "--cache-control", "none"]
    options += ["--replay-mode", "application", "--target-processes", "application-only"]
    command = ["ncu", *options, "--metrics", ",".join(metrics), sys.executable, __file__, "launch", *words]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    # The first row under the header holds the units.
    kernels = itertools.islice(csv.DictReader(line for line in lines if line.startswith('"')), 1, None)
    counts = [sum(weight * float(row[name].replace(",", "")) for name, weight in metrics.items()) for row in kernels]
    sums = []
    for steps in (int(line.split()[1]) for line in lines if line.startswith("steps")):
        if counts:
            sums.append(sum(counts[:steps]))
            del counts[:steps]
    return sums


def main() -> None:
    words, writer = sys.argv[1:], csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("benchmark", "precision", "setting", "flops", "counted_flops", "bytes", "counted_bytes"))
    setting = " ".join(word for word in words if "=" in word)
    for case, flops, moved in zip(cases(words), totals(words, FLOPS), totals(words, BYTES), strict=True):
        problem, benchmark = case.problem, case.problem.benchmark
        declared_bytes = problem.bytes_per_item + benchmark.scratch_bytes_per_item(problem)
        figures = (benchmark.flops_per_item(problem), flops / problem.size, declared_bytes, moved / problem.size)
        writer.writerow((benchmark.name, problem.precision, setting, *(f"{each:.1f}" for each in figures)))


if __name__ == "__main__":
    launch_each_once(sys.argv[2:]) if sys.argv[1:2] == ["launch"] else main()
