"""How long finbench keeps a user waiting, and in how much memory: `python tools/waiting.py > waiting.csv`.

With the word `calls`, it times only `finbench.price`.
"""

import csv
import functools
import importlib.util
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy.special import ndtr

import finbench
from finbench.benchmarks import BLACK_SCHOLES, BUILT_IN
from finbench.hardware.host import cpu_name
from finbench.spec import Problem
from finbench.tables.writer import cells_of, table_writer

REPEATS = 3
# A command that takes longer is repeated only once.
_LONG_S = 20
_BLOCK_ROWS = 500_000
Row = tuple[str, float, int | None]


def once(line: str, folder: Path) -> tuple[float, int]:
    """A command's wall seconds, and the most bytes that all its processes held. Its caches are in the folder."""
    settings = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "finbench", *line.split()]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        try:
            if process.wait(0.1):
                sys.exit(f"finbench {line} failed.")
            return time.perf_counter() - start, peak
        except psutil.TimeoutExpired:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            except psutil.Error:
                continue


def measured(line: str, folder: Path, repeats: int = REPEATS, note: str = "") -> Row:
    times, peaks = zip(*(once(line, folder) for _ in range(repeats)), strict=True)
    return f"`finbench {line}`{note}", statistics.median(times), max(peaks)


def write_options(path: Path, count: int) -> None:
    benchmark = BLACK_SCHOLES
    problem = Problem(benchmark, "fp64", count, benchmark.defaults, 0)
    with table_writer(path, ".csv", ["id", *(column.name for column in benchmark.inputs)]) as sink:
        for start in range(0, count, _BLOCK_ROWS):
            made = problem.inputs(start, _BLOCK_ROWS)
            cells = [cells_of(column, made[column.name].astype(column.dtype("fp64")))[0] for column in benchmark.inputs]
            sink.write([np.arange(start, start + _BLOCK_ROWS), *cells])


def repeat_calls() -> Iterator[Row]:
    import pyarrow as pa

    draw = np.random.default_rng(0).uniform
    terms = {"type": np.where(draw(size=1000) < 0.5, "call", "put"), "spot": draw(50, 150, 1000)}
    terms |= {
        name: draw(low, high, 1000)
        for name, (low, high) in (
            ("strike", (50, 150)),
            ("expiry", (0.1, 2)),
            ("rate", (0, 0.05)),
            ("volatility", (0.1, 0.5)),
        )
    }
    table = pa.table(terms)
    frames = [("a DataFrame", table.to_pandas())] if importlib.util.find_spec("pandas") else []
    for name, form in (("arrays", terms), ("an Arrow table", table), *frames):
        times = timeit.repeat(lambda form=form: finbench.price("black-scholes", form), number=1, repeat=1000)  # type: ignore[misc]
        yield f"`finbench.price` again, on 1,000 options in {name}", statistics.median(times), None


def _plainly(xp: Any, cdf: Callable[[Any], Any], columns: Mapping[str, Any]) -> Any:
    """The formula as an array library's user would write it, with no checks."""
    is_put, spot, strike, expiry, rate, dividend, volatility = map(xp.asarray, columns.values())
    side, deviation = 1 - 2.0 * is_put, volatility * xp.sqrt(expiry)
    d1 = (xp.log(spot / strike) + (rate - dividend) * expiry) / deviation + 0.5 * deviation
    asset, cash = spot * xp.exp(-dividend * expiry), strike * xp.exp(-rate * expiry)
    return side * (asset * cdf(side * d1) - cash * cdf(side * (d1 - deviation)))


def large_calls() -> Iterator[Row]:
    ways: dict[str, Callable[[Any], Any]] = {
        "`finbench.price`": functools.partial(finbench.price, "black-scholes"),
        "plain NumPy": functools.partial(_plainly, np, ndtr),
    }
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        device = "cuda" if torch.cuda.is_available() else "cpu"
        ways["eager PyTorch"] = lambda columns: (
            _plainly(torch, torch.special.ndtr, {name: torch.asarray(a, device=device) for name, a in columns.items()})
            .cpu()
            .numpy()
        )
    for count in (10**5, 10**6, 10**7):
        columns = Problem(BLACK_SCHOLES, "fp64", count, BLACK_SCHOLES.defaults, 0).inputs(0, count)
        in_words = {**columns, "type": np.where(columns["type"], "put", "call")}
        for name, way in ways.items():
            given = in_words if "finbench" in name else columns
            times = timeit.repeat(functools.partial(way, given), number=1, repeat=8)
            yield f"{name}, on {count:,} options in arrays", statistics.median(times[1:]), None


def rows(folder: Path) -> Iterator[Row]:
    yield from (measured(line, folder, 5) for line in ("--help", "list"))
    for name in (benchmark.name for benchmark in BUILT_IN):
        yield (first := measured(f"run {name}", folder, 1, ", the first time"))
        yield measured(f"run {name}", folder, REPEATS if first[1] < _LONG_S else 1)
    yield measured("score --precision fp64", folder, 1)
    yield measured("run greeks --precision fp64 --size 50M", folder, 1)
    write_options(folder / "1M.csv", 10**6)
    once("price black-scholes 1M.csv --output out.csv", folder)
    yield measured("price black-scholes 1M.csv --output out.csv", folder, 5)
    write_options(folder / "10M.csv", 10**7)
    yield measured("price black-scholes 10M.csv --output out.csv", folder, 1)


def main() -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("what", "seconds", "peak_bytes", "cpu"))
    with tempfile.TemporaryDirectory() as folder:
        commands = () if sys.argv[1:] == ["calls"] else rows(Path(folder))
        writer.writerows((*row, cpu_name()) for row in itertools.chain(commands, repeat_calls(), large_calls()))


if __name__ == "__main__":
    main()
