"""The pytest-benchmark plugin. pytest loads it wherever finbench is installed, so it imports the engine late."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import pytest

from finbench.errors import FinbenchError, NoDeviceError
from finbench.hardware.device import Device
from finbench.jobs.options import Options
from finbench.records.result import CaseResult

_OPTIONS = {
    "platform": "as finbench run's --platform",
    "device": "as finbench run's --device",
    "backend": "as finbench run's --backend; the default is all",
    "compiler": "as finbench run's --compiler",
    "precision": "fp32, fp64 or both, for the finbench_precision fixture; the default is each benchmark's",
    "size": "items in each case; the default is each benchmark's",
}
_COMMIT_FIELDS = ("id", "time", "author_time", "dirty")
_DEVICES = pytest.StashKey[list[Device]]()
_UNTIMED = pytest.StashKey[list[CaseResult]]()
_IN_USE = pytest.StashKey[bool]()


class _DeviceClock:
    """pytest-benchmark's timer. It moves only by the samples that the engine took."""

    __name__ = "finbench_device_seconds"

    def __init__(self) -> None:
        self.seconds = 0.0

    def __call__(self) -> float:
        return self.seconds

    def replay(self, benchmark: Any, samples: Sequence[float]) -> None:
        remaining = itertools.cycle(samples)

        def reset() -> None:
            self.seconds = 0.0

        def advance() -> None:
            self.seconds += next(remaining)

        # Plain calibration would wait for ever on a clock that doesn't run by itself.
        benchmark.pedantic(advance, setup=reset, rounds=len(samples), iterations=1)


_clock = _DeviceClock()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("finbench")
    for name, text in _OPTIONS.items():
        group.addoption(f"--finbench-{name}", help=text)
    group.addoption("--finbench-plugin", action="append", default=[], help="as finbench run's --plugin")


def _request(config: pytest.Config) -> Any:
    from finbench.jobs.planning.request import read_request

    given = {name: config.getoption(f"--finbench-{name}") for name in _OPTIONS}
    given["backend"] = given["backend"] or "all"
    try:
        return read_request("black-scholes", Options(**given))
    except FinbenchError as error:
        raise pytest.UsageError(str(error)) from None


def _devices(config: pytest.Config) -> list[Device]:
    from finbench.jobs.planning.plan import choose_devices

    if _DEVICES not in config.stash:
        try:
            request = _request(config)
            config.stash[_DEVICES] = choose_devices(request.selectors, request.optional_selectors)[0]
        except NoDeviceError as error:
            pytest.exit(str(error), NoDeviceError.exit_code)
    return config.stash[_DEVICES]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "finbench_precision" in metafunc.fixturenames:
        metafunc.parametrize("finbench_precision", _request(metafunc.config).precisions, ids=lambda p: p or "default")
    if "finbench_device" in metafunc.fixturenames:
        metafunc.parametrize("finbench_device", _devices(metafunc.config), ids=lambda device: device.id)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if "finbench_run" in getattr(item, "fixturenames", ()) and config.pluginmanager.has_plugin("benchmark"):
            config.stash[_IN_USE] = True
            own = item.get_closest_marker("benchmark")
            item.add_marker(pytest.mark.benchmark(**{**(own.kwargs if own else {}), "timer": _clock}), append=False)


def _describe_machine(config: pytest.Config, machine_info: dict[str, Any]) -> None:
    from finbench.records import json_record

    machine_info |= json_record.machine_info(_devices(config))


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(config: pytest.Config, machine_info: dict[str, Any]) -> None:
    if config.stash.get(_IN_USE, False):
        _describe_machine(config, machine_info)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_benchmark_compare_machine_info(
    config: pytest.Config, machine_info: dict[str, Any], compared_benchmark: Mapping[str, Any]
) -> None:
    """This runs before collection, so the saved file is what shows that finbench is in use."""
    if "finbench" in compared_benchmark["machine_info"].get("packages", ()):
        _describe_machine(config, machine_info)


def _public_id(test: str) -> str:
    """A test's name, whose parameters are in brackets and may be paths."""
    from finbench.records.privacy import public_text

    name, bracket, parameters = test.partition("[")
    return name + bracket + public_text(parameters)


def _public_parameter(value: object) -> object:
    from finbench.records.privacy import public_text

    if isinstance(value, Device):
        return value.id
    return value if isinstance(value, int | float | None) else public_text(str(value))


def _make_public(saved: dict[str, Any]) -> None:
    """The file is a record, and pytest-benchmark's own fields name the project's folder and each test's parameters."""
    saved["commit_info"] = {key: value for key, value in saved["commit_info"].items() if key in _COMMIT_FIELDS}
    for entry in saved["benchmarks"]:
        if "finbench_version" in entry["extra_info"]:
            entry |= {key: _public_id(entry[key]) for key in ("name", "fullname")}
            entry["param"] = _public_parameter(entry["param"])
            entry["params"] = entry["params"] and {k: _public_parameter(v) for k, v in entry["params"].items()}


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_json(config: pytest.Config, output_json: dict[str, Any]) -> None:
    if config.stash.get(_IN_USE, False):
        _make_public(output_json)
    # pytest-benchmark leaves out a test that failed, and `finbench compare` must see it.
    if untimed := config.stash.get(_UNTIMED, []):
        from finbench.records import json_record

        output_json["untimed"] = [{"extra_info": json_record.extra_info(case)} for case in untimed]


def _enter_as_failed(benchmark: Any) -> None:
    """pytest-benchmark saves no file unless some benchmark started. One that raises counts, and gets no entry."""

    def fail() -> None:
        raise FinbenchError("The case has no times.")

    with contextlib.suppress(FinbenchError):
        benchmark.pedantic(fail)


@pytest.fixture
def finbench_run(
    benchmark: Any, pytestconfig: pytest.Config, request: pytest.FixtureRequest
) -> Iterator[Callable[..., CaseResult]]:
    """Validate and time one case, on a device or through your own pricer, and enter it in pytest-benchmark's table."""
    was_called = False

    def run(
        name: str,
        device: Device | str | None = None,
        *,
        pricer: Callable[..., Any] | None = None,
        own_draws: bool = False,
        precision: str | None = None,
        size: int | str | None = None,
        params: Mapping[str, object] | None = None,
        seed: int = 0,
        plugins: Iterable[str | PathLike[str]] = (),
        implementation: str | None = None,
    ) -> CaseResult:
        from finbench.jobs.run.single import run_single
        from finbench.records import json_record

        nonlocal was_called
        was_called = True
        size = pytestconfig.getoption("--finbench-size") or size
        precision = precision or _request(pytestconfig).precisions[0]
        target = pricer or device or _devices(pytestconfig)[0]
        # Pricers can share a name, as closures do, and the test's keeps them apart.
        label = _public_id(request.node.name) if pricer else None
        named = [pytestconfig.invocation_params.dir / file for file in pytestconfig.getoption("--finbench-plugin")]
        settings = {"precision": precision, "size": size, "params": params, "seed": seed, "label": label}
        plugins = [*named, *([plugins] if isinstance(plugins, str | PathLike) else plugins)]
        case = run_single(name, target, own_draws, plugins=plugins, implementation=implementation, **settings)
        if case.status != "passed":
            pytestconfig.stash.setdefault(_UNTIMED, []).append(case)
        if case.status == "skipped":
            pytest.skip(case.reason or "")
        if case.status != "passed":
            pytest.fail(f"{case.benchmark} {case.status} on {case.device_id}: {case.reason}", pytrace=False)
        benchmark.group = benchmark.group or json_record.group_of(case)
        benchmark.extra_info.update(json_record.extra_info(case))
        _clock.replay(benchmark, case.samples_s)
        return case

    yield run
    if was_called and benchmark.enabled and benchmark.stats is None:
        _enter_as_failed(benchmark)
