"""Tuned shapes, a small file for each. One that is missing, damaged or stale is simply not used."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from finbench.backends.source import LANGUAGES, kernel_text, text_hash
from finbench.benchmarks.base import Problem, Shape
from finbench.hardware.compiler_settings import settings_of
from finbench.hardware.device import Device
from finbench.harness.limits import is_worth_measuring
from finbench.tables.files import replace_text
from finbench.tuning.space import axes_of

_MOST_BYTES = 2**16


def folder() -> Path:
    return Path(os.environ.get("FINBENCH_TUNING_DIR") or Path(platformdirs.user_cache_dir("finbench"), "tuning"))


def key_of(problem: Problem, device: Device, threads: int | None) -> dict[str, object]:
    """A new driver, a compiler setting or an edit to the kernel gives a new key. Cards of one model share theirs."""
    benchmark = problem.benchmark
    settings = settings_of(device)
    return {
        "benchmark": benchmark.name,
        "precision": problem.precision,
        "variant": dict(benchmark.variant(problem.params)),
        "kernel_hash": text_hash(kernel_text(benchmark, device.backend, problem.precision)),
        **{name: getattr(device, name) for name in ("backend", "name", "platform", "driver", "compute_units")},
        "threads": threads or device.compute_units if device.type == "cpu" else None,
        # What is fastest for a few items may be slow for many, so a small size's shape is for its own decade.
        "size_digits": None if is_worth_measuring(problem) else len(str(problem.size)),
        **({"compiler_settings": list(settings)} if settings else {}),
    }


def _path(key: dict[str, object]) -> Path:
    return folder() / f"{key['benchmark']}-{text_hash(json.dumps(key))}.json"


def _read(key: dict[str, object], axes: Mapping[str, tuple[int, ...]]) -> dict[str, int] | None:
    try:
        if not _path(key).is_file():
            return None
        with _path(key).open("rb") as file:
            entry = json.loads(file.read(_MOST_BYTES))
        values = {name: entry["shape"][name] for name in axes}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    is_sound = all(type(value) is int and value in axes[name] for name, value in values.items())
    return values if is_sound and entry.get("key") == key else None


def tuned_shape(problem: Problem, device: Device, threads: int | None) -> Shape | None:
    if device.backend not in LANGUAGES or not os.path.isdir(folder()):  # noqa: PTH112 (pathlib's can raise)
        return None
    key, axes = key_of(problem, device, threads), axes_of(problem.benchmark, device)
    values = _read(key, axes) or _read(key | {"size_digits": None}, axes)
    return dataclasses.replace(problem.benchmark.shape_on(device), **values) if values else None


def keep(problem: Problem, device: Device, threads: int | None, shape: Shape) -> None:
    """Raises OSError if the cache can't be written."""
    key = key_of(problem, device, threads)
    replace_text(_path(key), json.dumps({"key": key, "shape": dataclasses.asdict(shape)}, indent=1))
