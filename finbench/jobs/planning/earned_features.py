"""Which features a GPU has earned. Each is tried once, in a child process that may crash, and the result is kept."""

import contextlib
import dataclasses
import json
import os
from pathlib import Path

import platformdirs

from finbench.backends import BACKENDS, FEATURES_VARIABLE, TEXT_BACKENDS, compiler_settings
from finbench.backends.features import NAMES, NOT_COMPILED, candidates
from finbench.backends.source import assemble, expand, text_hash
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Feature
from finbench.hardware.host import read_text
from finbench.isolation.child import Child, call_once
from finbench.kernels import KERNELS
from finbench.names import choose
from finbench.spec import Shape
from finbench.tables.files import replace_text
from finbench.version import VERSION

_TIMEOUT_S = 30
# For each feature that was tried: whether it passed, and what was found.
Results = dict[Feature, tuple[bool, str]]


def _run_trial(device: Device, feature: Feature) -> tuple[bool, str]:
    # Imported in the child, so that a run whose results are kept loads none of it.
    from finbench.engine.trials import run_trial

    return run_trial(device, feature)


def _works_without_features(device: Device) -> bool:
    from finbench.engine.trials import works_without_features

    return works_without_features(device)


def _is_sound(device: Device) -> bool:
    try:
        return call_once(_works_without_features, device, timeout_s=_TIMEOUT_S)
    except DeviceError:
        return False


def _wanted(device: Device) -> list[Feature]:
    """FINBENCH_FEATURES lists the only ones that may be used, or is `none`."""
    if device.type != "gpu" or device.backend not in TEXT_BACKENDS:
        return []
    if not (listed := os.environ.get(FEATURES_VARIABLE)):
        return candidates(device)
    names = [choose(name.strip(), (*NAMES, "none"), f"feature in {FEATURES_VARIABLE}") for name in listed.split(",")]
    return [feature for feature in candidates(device) if feature.name in names]


def _folder(device: Device) -> Path:
    """A new driver, compiler, setting or trial gives a new folder. Cards of one model share theirs."""
    text = assemble(expand(KERNELS / "trials.h"), BACKENDS[device.backend].language, "fp32", Shape(device.wave_size, 1))
    settings = compiler_settings(device.backend, device.runtime, os.environ)
    key = json.dumps([VERSION, text, device.name, device.platform, device.driver, settings])
    return Path(platformdirs.user_cache_dir("finbench"), "feature-trials", text_hash(key))


def _passed(results: Results) -> tuple[Feature, ...]:
    return tuple(feature for feature, (passed, _) in results.items() if passed)


def trial_results(device: Device, afresh: bool = False) -> Results:
    """A standard feature is tried only if the maker's own has failed. Trials stop at a device that can run nothing."""
    results: Results = {}
    if not (wanted := _wanted(device)):
        return results
    folder, child = _folder(device), None
    with contextlib.ExitStack() as children:
        for feature in wanted:
            if (feature.name, feature.precision) in {(each.name, each.precision) for each in _passed(results)}:
                continue
            path = folder / f"{feature.name}-{feature.precision}-{feature.provider}"
            verdict, _, finding = read_text(path).partition(": ")
            passed = verdict == "passed"
            if afresh or verdict not in ("passed", "failed"):
                child = child if child and child.alive else children.enter_context(contextlib.closing(Child()))
                try:
                    passed, finding = child.call(_run_trial, device, feature, timeout_s=_TIMEOUT_S)
                except DeviceError as error:
                    passed, finding = False, str(error).partition("\n")[0].removesuffix(" Its last output:")
                # A device that is busy or broken says nothing about the feature. The first case will explain.
                if not passed and finding != NOT_COMPILED and not _is_sound(device):
                    break
                with contextlib.suppress(OSError):
                    replace_text(path, f"{'passed' if passed else 'failed'}: {finding}")
            results[feature] = passed, finding
    return results


def with_features(device: Device, portable: bool = False) -> Device:
    """The device as a job uses it."""
    device = dataclasses.replace(device, portable=portable)
    return dataclasses.replace(device, features=_passed(trial_results(device)))
