"""Every peer that is installed, beside finbench, on an NVIDIA GPU if there is one and else on the CPU."""

import argparse
import csv
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import finbench
from finbench.benchmarks.registry import registry
from finbench.counts import format_count
from finbench.hardware.host import usable_cores
from finbench.reporting.text import aligned, with_prefix

COLUMNS = (
    *("date", "device", "cores", "benchmark", "dataset", "precision", "size", "version"),
    *("contender", "status", "reason", "variant", "items", "seconds", "throughput"),
)
Row = dict[str, Any]


class Work(NamedTuple):
    benchmark: str
    precision: str
    size: int
    dataset: str | None = None
    # `--quick` does at least so many items.
    fewest: int = 16


class Contender(NamedTuple):
    name: str
    backend: str
    # The module that it needs; and for a plugin, its file here and the implementation's name.
    library: str = "finbench"
    plugin: str | None = None
    implementation: str | None = None
    variant: str = ""
    # A slow one does only so many items of each benchmark, since its time for each is the same.
    most_items: Mapping[str, int] = {}


_QUANTLIB_ITEMS = {
    "black-scholes": 100_000,
    "monte-carlo": 2_000,
    "bonds": 1_000,
    "longstaff-schwartz": 10_000,
    "finite-difference": 64,
    "heston-calibration": 16,
}
_COMPILERS = (Contender("torch.compile", "torch", "torch"), Contender("jax.jit", "jax", "jax"))
CONTENDERS = {
    "gpu": (
        Contender("finbench CUDA", "cuda"),
        Contender("finbench OpenCL", "opencl"),
        *_COMPILERS,
        Contender("CuPy", "cupy", "cupy"),
        Contender("cuRAND Philox kernel", "cupy", "cupy", "with_curand", "curand"),
        Contender("cuRAND Philox kernel", "cupy", "cupy", "with_curand", "curand-fast-math", "--use_fast_math"),
    ),
    "cpu": (
        Contender("finbench Numba", "numba"),
        Contender("finbench OpenCL", "opencl"),
        *_COMPILERS,
        Contender("plain NumPy", "numpy", "numpy", "with_numpy", "plain", "float64", {"monte-carlo": 40_000}),
        Contender("plain Numba", "numba", "numba", "with_numba", "plain", "", {"monte-carlo": 40_000}),
        Contender("QuantLib", "numpy", "QuantLib", "with_quantlib", "quantlib", "float64", _QUANTLIB_ITEMS),
    ),
}


def _in_both_precisions(sizes: Mapping[str, int]) -> list[Work]:
    return [Work(name, precision, size) for name, size in sizes.items() for precision in ("fp32", "fp64")]


WORKS = {
    "gpu": _in_both_precisions({"black-scholes": 50_000_000, "monte-carlo": 4_000_000}),
    "cpu": [
        *_in_both_precisions({"black-scholes": 4_000_000, "monte-carlo": 400_000}),
        *(Work("bonds", "fp64", 1_000_000, dataset) for dataset in ("market", "financebench")),
        Work("longstaff-schwartz", "fp64", 200_000),
        Work("finite-difference", "fp64", 16_384),
        Work("heston-calibration", "fp64", 4096, fewest=2),
    ],
}


@functools.cache
def _case(work: Work, platform: str, backend: str, plugin: str | None, name: str | None) -> finbench.CaseResult | None:
    """None if the contender doesn't do this work, or has no such device."""
    files = [Path(__file__).with_name(f"{plugin}.py")] if plugin else []
    known = registry(files)
    if broken := [warning for warning in known.warnings if any(file.name in warning for file in files)]:
        sys.exit(f"error: {broken[0]}")
    if name and all(each.name != name for each in known.find(work.benchmark).implementations):
        return None
    try:
        return finbench.run(
            work.benchmark,
            params={"dataset": work.dataset} if work.dataset else None,
            platform=platform,
            backend=backend,
            precision=work.precision,
            size=work.size,
            plugins=files,
            implementation=name,
            tuned=False,
        ).cases[0]
    except finbench.NoDeviceError:
        return None


def _row(work: Work, platform: str, contender: Contender) -> Row | None:
    own = work._replace(
        size=min(work.size, contender.most_items.get(work.benchmark, work.size)),
        precision="fp64" if contender.backend == "numpy" else work.precision,
    )
    if not (case := _case(own, platform, contender.backend, contender.plugin, contender.implementation)):
        return None
    version = metadata.version(metadata.packages_distributions().get(contender.library, ["finbench"])[0])
    return work._asdict() | {
        "version": version,
        "contender": contender.name,
        "status": case.status,
        "reason": case.reason,
        "variant": contender.variant,
        "items": case.size,
        "seconds": case.kernel_median_s,
        "throughput": case.throughput,
        "unit": f" {case.throughput_unit}",
    }


def _show(title: str, rows: Sequence[Row]) -> Sequence[Row]:
    timed = sorted((row for row in rows if row.get("throughput")), key=lambda row: -row["throughput"])
    table = [(row["contender"], row.get("variant", ""), with_prefix(row["throughput"], row["unit"])) for row in timed]
    print(f"\n{title}", *(f"  {line}" for line in aligned(table, 120, right=(2,))), sep="\n")
    for row in (row for row in rows if row not in timed):
        print(f"  {row['status']}: {row['contender']}: {row['reason']}")
    sys.stdout.flush()
    return rows


def measure(kind: str, device: finbench.Device, divisor: int, only: Sequence[str] | None) -> Iterator[Row]:
    wanted = [each for each in CONTENDERS[kind] if not only or each.name in only]
    present = [each for each in wanted if importlib.util.find_spec(each.library)]
    missing = {each.name: f"{each.library} isn't installed" for each in wanted if each not in present}
    yield from _show(device.name, [{"contender": n, "status": "skipped", "reason": why} for n, why in missing.items()])
    if device.backend == "cuda" and not only:
        from peers import yardsticks

        rates = yardsticks.measure().items()
        rows = [{"contender": name, "status": "passed", "throughput": rate, "unit": "B/s"} for name, rate in rates]
        yield from _show("The driver's own copies", rows)
    for work in (each._replace(size=max(each.size // divisor, each.fewest)) for each in WORKS[kind]):
        title = " ".join(filter(None, (work.benchmark, work.dataset, work.precision, format_count(work.size))))
        found = (_row(work, "nvidia" if kind == "gpu" else "cpu", contender) for contender in present)
        yield from _show(title, list(filter(None, found)))


def main() -> int:
    parser = argparse.ArgumentParser("python -m peers", description=__doc__)
    parser.add_argument("--on", choices=CONTENDERS, help="default: gpu, if CUDA finds one")
    names = {each.name for own in CONTENDERS.values() for each in own}
    parser.add_argument("--only", nargs="+", choices=sorted(names), metavar="NAME", help="these contenders alone")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write every row here")
    parser.add_argument("--quick", action="store_true", help="a thousandth of the work, to check the answers only")
    options = parser.parse_args()
    earlier = options.csv.read_bytes() if options.csv and options.csv.is_file() else b""
    if earlier and not earlier.startswith(",".join(COLUMNS).encode()):
        parser.error(f"{options.csv} isn't an earlier table of peers, and would be replaced. Name another file.")
    if options.quick:
        os.environ["FINBENCH_SAMPLING_SECONDS"] = "0.01"
    devices = finbench.devices()
    kind = options.on or ("gpu" if any(device.backend == "cuda" for device in devices) else "cpu")
    wanted = (each for each in devices if (each.maker == "nvidia" if kind == "gpu" else each.backend == "numba"))
    if not (device := next(wanted, None)):
        sys.exit(f"error: finbench has no {kind} device here. `finbench doctor` says why.")
    shared = {"date": f"{datetime.now(UTC):%Y-%m-%d}", "device": device.name, "cores": usable_cores()}
    path, statuses = options.csv or Path(os.devnull), set()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for row in measure(kind, device, 1000 if options.quick else 1, options.only):
            statuses.add(row["status"])
            writer.writerow(shared | row)
            file.flush()
    return 1 if "failed" in statuses else 4 if "error" in statuses else 0


if __name__ == "__main__":
    sys.exit(main())
