"""Tuned shapes, a small file for each. One that is missing, damaged or stale is simply not used."""

import dataclasses
import json
import os
from pathlib import Path

import platformdirs

from finbench.backends.source import LANGUAGES, kernel_text, text_hash
from finbench.benchmarks.base import Problem, Shape
from finbench.hardware.device import Device
from finbench.tables.files import replace_text
from finbench.tuning.space import axes_of

_MOST_BYTES = 2**16


def folder() -> Path:
    return Path(os.environ.get("FINBENCH_TUNING_DIR") or Path(platformdirs.user_cache_dir("finbench"), "tuning"))


def _key(problem: Problem, device: Device, threads: int | None) -> dict[str, object]:
    """A new driver or an edit to the kernel gives a new key. Two cards of one model share theirs."""
    benchmark = problem.benchmark
    return {
        "benchmark": benchmark.name,
        "precision": problem.precision,
        "variant": dict(benchmark.variant(problem.params)),
        "kernel_hash": text_hash(kernel_text(benchmark, device.backend, problem.precision)),
        **{name: getattr(device, name) for name in ("backend", "name", "platform", "driver", "compute_units")},
        "threads": threads if device.type == "cpu" else None,
    }


def _path(key: dict[str, object]) -> Path:
    return folder() / f"{key['benchmark']}-{text_hash(json.dumps(key))}.json"


def tuned_shape(problem: Problem, device: Device, threads: int | None) -> Shape | None:
    if device.backend not in LANGUAGES or not os.path.isdir(folder()):  # noqa: PTH112 (pathlib's can raise)
        return None
    key, axes = _key(problem, device, threads), axes_of(problem.benchmark, device)
    try:
        if not _path(key).is_file():
            return None
        with _path(key).open("rb") as file:
            entry = json.loads(file.read(_MOST_BYTES))
        values = {name: entry["shape"][name] for name in axes}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    if entry.get("key") != key or not all(type(value) is int and value in axes[name] for name, value in values.items()):
        return None
    return dataclasses.replace(problem.benchmark.shape_on(device.type), **values)


def keep(problem: Problem, device: Device, threads: int | None, shape: Shape) -> None:
    """Raises OSError if the cache can't be written."""
    key = _key(problem, device, threads)
    replace_text(
        _path(key), json.dumps({"key": key, "size": problem.size, "shape": dataclasses.asdict(shape)}, indent=1)
    )
