"""The command: every peer that is installed, beside finbench, on an NVIDIA GPU if there is one and else on the CPU."""

import argparse
import contextlib
import csv
import dataclasses
import functools
import importlib
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import finbench
from finbench.counts import format_count
from finbench.hardware.host import usable_cores
from finbench.reporting.text import aligned, with_prefix
from finbench.selection.selector import Selector, best
from peers import ours
from peers.race import ROUNDS, Standing, race
from peers.work import Contender, Work

# Each peer's module here, and the library that it needs.
PEERS = {
    "gpu": {
        "torch.compile": ("with_torch", "torch"),
        "jax.jit": ("with_jax", "jax"),
        "CuPy": ("with_cupy", "cupy"),
        "cuRAND Philox kernel": ("with_curand", "cupy"),
    },
    "cpu": {
        "plain NumPy": ("with_numpy", "numpy"),
        "plain Numba": ("with_numba", "numba"),
        "QuantLib": ("with_quantlib", "QuantLib"),
    },
}
_SIZES = {
    "gpu": {"black-scholes": 50_000_000, "monte-carlo": 4_000_000},
    "cpu": {"black-scholes": 4_000_000, "monte-carlo": 400_000},
}
_BONDS = 1_000_000
COLUMNS = (
    "date",
    "device",
    "cores",
    "benchmark",
    "dataset",
    "precision",
    "size",
    "version",
    *(f.name for f in dataclasses.fields(Standing)),
)


def _works(kind: str, divisor: int) -> Iterator[Work]:
    for name, size in _SIZES[kind].items():
        yield from (Work(name, precision, max(size // divisor, 1000)) for precision in ("fp32", "fp64"))
    if kind == "cpu":
        yield from (
            Work("bonds", "fp64", max(_BONDS // divisor, 100), dataset) for dataset in ("market", "financebench")
        )


def _load_peers(kind: str) -> tuple[dict[str, Contender], dict[str, str], list[Standing]]:
    """The peers that import, their libraries' versions, and a row for each that doesn't."""
    contenders, versions, skipped = {}, {}, []
    for name, (module, library) in PEERS[kind].items():
        try:
            contenders[name] = importlib.import_module(f"peers.{module}").entries
            versions[name] = sys.modules[library].__version__
        except Exception as error:
            skipped.append(Standing(name, "skipped", f"{library} doesn't import: {error}"))
    return contenders, versions, skipped


def _show(title: str, rows: Sequence[Standing], unit: str) -> None:
    timed = sorted((row for row in rows if row.throughput), key=lambda row: -(row.throughput or 0))
    table = [
        (row.contender, row.variant, with_prefix(row.throughput or 0, f"{unit}/s" if unit == "B" else f" {unit}/s"))
        for row in timed
    ]
    print(f"\n{title}", *(f"  {line}" for line in aligned(table, 120, right=(2,))), sep="\n")
    for row in (row for row in rows if not row.throughput):
        print(f"  {row.status}: {row.contender} {row.variant}".rstrip() + f": {row.reason}" * bool(row.reason))
    sys.stdout.flush()


def _measure(kind: str, divisor: int, rounds: int) -> Iterator[dict[str, Any]]:
    found = finbench.devices()
    selectors = [Selector("nvidia" if kind == "gpu" else "cpu", backend=name) for name in ("cuda", "numba", "opencl")]
    devices = [device for selector in selectors if (device := best(found, selector))]
    if not devices:
        sys.exit(f"error: finbench has no {kind} device here. `finbench doctor` says why.")
    shared = {"date": f"{datetime.now(UTC):%Y-%m-%d}", "device": devices[0].name, "cores": usable_cores()}
    peers, versions, skipped = _load_peers(kind)
    _show(devices[0].name, skipped, "")
    yield from (shared | dataclasses.asdict(row) for row in skipped)
    if devices[0].backend == "cuda":
        from peers import yardsticks

        rows = [Standing(name, "passed", throughput=rate) for name, rate in yardsticks.measure().items()]
        _show("The driver's own copies", rows, "B")
        yield from (shared | dataclasses.asdict(row) for row in rows)
    for work in _works(kind, divisor):
        with contextlib.ExitStack() as stack:
            mine = {ours.name_on(device): functools.partial(ours.entries, device, stack) for device in devices}
            rows = race(work, {**mine, **peers}, rounds)
        title = " ".join(filter(None, (work.benchmark, work.dataset, work.precision, format_count(work.size))))
        _show(title, rows, work.problem.benchmark.work_unit or work.problem.benchmark.items)
        for row in rows:
            version = next((v for name, v in versions.items() if row.contender.startswith(name)), finbench.__version__)
            yield shared | dataclasses.asdict(work) | {"version": version} | dataclasses.asdict(row)


def main() -> int:
    parser = argparse.ArgumentParser("python -m peers", description=__doc__)
    parser.add_argument("--on", choices=PEERS, help="default: gpu, if CUDA finds one")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write every row here")
    parser.add_argument("--quick", action="store_true", help="a thousandth of the work, to check the answers only")
    options = parser.parse_args()
    kind = options.on or ("gpu" if any(device.backend == "cuda" for device in finbench.devices()) else "cpu")
    with contextlib.ExitStack() as stack:
        if options.csv:
            options.csv.parent.mkdir(parents=True, exist_ok=True)
            writer = csv.DictWriter(
                stack.enter_context(options.csv.open("w", newline="")), COLUMNS, lineterminator="\n"
            )
            writer.writeheader()
        statuses = set()
        for row in _measure(kind, *((1000, 0) if options.quick else (1, ROUNDS))):
            statuses.add(row["status"])
            if options.csv:
                writer.writerow(row)
    return 1 if "failed" in statuses else 4 if "error" in statuses else 0


if __name__ == "__main__":
    sys.exit(main())
