"""Which features a GPU has earned. Each is tried once, in a child process that may crash, and the result is kept."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import platformdirs

from finbench.backends import BACKENDS, FEATURES_VARIABLE, TEXT_BACKENDS, backend_named, worker_environment
from finbench.backends.features import NAMES, candidates
from finbench.backends.source import assemble, expand, text_hash
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Feature
from finbench.hardware.host import read_text
from finbench.isolation.child import Child
from finbench.names import choose
from finbench.spec import Shape
from finbench.tables.files import replace_text
from finbench.version import VERSION

_TIMEOUT_S = 30
# Whether a feature passed its trial, and what was found.
Result = tuple[bool, str]
Results = dict[Feature, Result]


def _run_trial(device: Device, feature: Feature) -> Result:
    # Imported in the child, so that a run whose results are kept loads none of it.
    from finbench.engine.trials import run_trial

    return run_trial(device, feature)


def _run_plain_kernel(device: Device) -> None:
    from finbench.engine.trials import run_plain_kernel

    run_plain_kernel(device)


class _Trials(contextlib.ExitStack):
    """A device's trials share one child, for as long as it lives."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self._child: Child | None = None

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        if not (self._child and self._child.alive):
            self._child = self.enter_context(contextlib.closing(Child(worker_environment(self._device))))
        return self._child.call(function, self._device, *arguments, timeout_s=_TIMEOUT_S)

    def _result_after_error(self, feature: Feature) -> Result:
        """A feature is blamed for an error only if that comes again, straight after a plain kernel has run."""
        self._call(_run_plain_kernel)
        try:
            return cast(Result, self._call(_run_trial, feature))
        except DeviceError as error:
            return False, str(error).partition("\n")[0].removesuffix(" Its last output:")

    def result_of(self, feature: Feature) -> Result:
        """Raises DeviceError if the device is busy or broken, which says nothing about the feature."""
        try:
            return cast(Result, self._call(_run_trial, feature))
        except DeviceError:
            return self._result_after_error(feature)


def _wanted(device: Device) -> list[Feature]:
    """The features to try on a device. FINBENCH_FEATURES lists the only ones that may be used, or is `none`."""
    if device.type != "gpu" or device.backend not in TEXT_BACKENDS:
        return []
    if not (listed := os.environ.get(FEATURES_VARIABLE)):
        return candidates(device)
    names = [choose(name.strip(), (*NAMES, "none"), f"feature in {FEATURES_VARIABLE}") for name in listed.split(",")]
    return [feature for feature in candidates(device) if feature.name in names]


def _folder(device: Device) -> Path:
    """Where a device's results are kept. A new driver, compiler, setting or trial gives a new folder."""
    trials = expand('#include "trials.h"\n#include "matrix_trial.h"\n')
    text = assemble(trials, BACKENDS[device.backend].language, "fp32", Shape(device.wave_size, 1))
    settings = backend_named(device.backend).compiler_settings(device.runtime, os.environ)
    key = json.dumps([VERSION, text, device.name, device.platform, device.driver, settings, repr(device.compiler)])
    return Path(platformdirs.user_cache_dir("finbench"), "feature-trials", text_hash(key))


def _passed(results: Results) -> tuple[Feature, ...]:
    return tuple(feature for feature, (passed, _) in results.items() if passed)


def trial_results(device: Device, afresh: bool = False) -> Results:
    """A standard feature is tried only if the maker's own has failed. Trials stop at a device that can run nothing."""
    results: Results = {}
    if not (wanted := _wanted(device)):
        return results
    folder = _folder(device)
    # Where the device itself is at fault, its first case will explain.
    with _Trials(device) as trials, contextlib.suppress(DeviceError):
        for feature in wanted:
            if (feature.name, feature.precision) in {(each.name, each.precision) for each in _passed(results)}:
                continue
            path = folder / f"{feature.name}-{feature.precision}-{feature.provider}"
            verdict, _, finding = read_text(path).partition(": ")
            if afresh or verdict not in ("passed", "failed"):
                passed, finding = trials.result_of(feature)
                verdict = "passed" if passed else "failed"
                with contextlib.suppress(OSError):
                    replace_text(path, f"{verdict}: {finding}")
            results[feature] = verdict == "passed", finding
    return results


def with_features(device: Device, portable: bool = False) -> Device:
    """The device as a job uses it."""
    device = dataclasses.replace(device, portable=portable)
    return dataclasses.replace(device, features=_passed(trial_results(device)))
