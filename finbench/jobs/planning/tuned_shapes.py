"""The launch shapes that may be tried for a case, and the cache of those that won.

Each winner is a small file. One that is missing, damaged or stale is simply not used.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from finbench.backends import BACKENDS, backend_named, source
from finbench.backends.source import as_text, kernel_text, option_settings, text_hash
from finbench.engine.limits import is_worth_measuring
from finbench.jobs.case import Case
from finbench.spec import KernelText, Shape
from finbench.tables.files import replace_text

_MOST_BYTES = 2**16


def _text(case: Case) -> KernelText:
    text = as_text(case.implementation)
    assert text
    return text


def default_shape(case: Case) -> Shape:
    return source.default_shape(_text(case), case.problem.precision, case.device)


def axes_of(case: Case) -> Mapping[str, tuple[int, ...]]:
    """The values that the implementation and the device allow, by their names in a Shape. The default's are there."""
    device, axes = case.device, _text(case).tunable(case.device.type == "cpu")
    if not BACKENDS[device.backend].has_vectors:
        axes["vector_width"] = (1,)
    axes["work_group_size"] = tuple(n for n in axes["work_group_size"] if n <= (device.max_work_group_size or 1))
    return {name: tuple(sorted({*values, default_shape(case).values[name]})) for name, values in axes.items()}


def folder() -> Path:
    return Path(os.environ.get("FINBENCH_TUNING_DIR") or Path(platformdirs.user_cache_dir("finbench"), "tuning"))


def key_of(case: Case) -> dict[str, object]:
    """What a tuned shape is kept under. A new driver, compiler setting or feature, or an edit, gives a new key."""
    problem, device, language = case.problem, case.device, BACKENDS[case.device.backend].language
    options = option_settings(_text(case).build_options)
    settings = backend_named(device.backend).compiler_settings(device.runtime, os.environ) + options
    return {
        "benchmark": problem.benchmark.name,
        "precision": problem.precision,
        "variant": dict(_text(case).variant(problem.params)),
        "kernel_hash": text_hash(kernel_text(problem.benchmark, _text(case), language, problem.precision)),
        **{name: getattr(device, name) for name in ("backend", "name", "platform", "driver", "compute_units")},
        **({"compiler": [str(device.compiler), *device.compiler.flags]} if device.compiler else {}),
        "threads": case.threads or device.compute_units if device.type == "cpu" else None,
        # What is fastest for a few items may be slow for many, so a small size's shape is for its own decade.
        "size_digits": None if is_worth_measuring(problem) else len(str(problem.size)),
        **({"compiler_settings": list(settings)} if settings else {}),
        "features": [f"{each.provider} {each.name}" for each in device.features if each.precision == problem.precision],
        # Two implementations may launch one text in different ways.
        **({"implementation": case.implementation_name} if case.implementation_name != KernelText.name else {}),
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


def tuned_shape(case: Case) -> Shape | None:
    if not as_text(case.implementation) or not os.path.isdir(folder()):  # noqa: PTH112 (pathlib's can raise)
        return None
    key, axes = key_of(case), axes_of(case)
    values = _read(key, axes) or _read(key | {"size_digits": None}, axes)
    return default_shape(case).with_values(**values) if values else None


def keep(case: Case, shape: Shape) -> None:
    """Raises OSError if the cache can't be written."""
    key = key_of(case)
    replace_text(_path(key), json.dumps({"key": key, "shape": shape.values}, indent=1))
