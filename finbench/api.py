"""The public functions. Each imports the harness late, so that `import finbench` stays quick."""

from collections.abc import Iterable, Mapping
from os import PathLike

from finbench.errors import DeviceError
from finbench.hardware.device import Device
from finbench.records.result import Run


def devices() -> list[Device]:
    """Every device that finbench can run on, best first."""
    from finbench.hardware.discovery import devices_in, discover
    from finbench.hardware.selection import ranked

    return ranked(devices_in(discover()))


def run(
    benchmarks: str | Iterable[str],
    *,
    params: Mapping[str, object] | None = None,
    platform: str | None = None,
    device: str | None = None,
    backend: str | Iterable[str] | None = None,
    precision: str | Iterable[str] | None = None,
    size: int | float | str | Iterable[int | float | str] | None = None,
    seed: int | str = 0,
    validate: str = "auto",
    threads: int | None = None,
    timeout: float | None = None,
    output: str | PathLike[str] | None = None,
    kernel: str | PathLike[str] | None = None,
    results: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None,
    label: str | None = None,
    repeat: int = 1,
    energy: bool = False,
) -> Run:
    """Run, validate and time benchmarks, as `finbench run` does. Keywords are its flags, and `params` is `--set`.

    Nothing is printed, and a record is saved only if `results` names a folder. A case that fails is a row.

    Raises InputError for a bad argument, NoDeviceError if nothing matches or no case can run, and DeviceError if a
    file can't be written. If that happens after a case has run, the error's `run` holds the results.
    """
    from finbench.harness.request import read_request
    from finbench.harness.runner import Runner

    request = read_request(
        benchmarks,
        params=params,
        platform=platform,
        device=device,
        backend=backend,
        precision=precision,
        size=size,
        seed=seed,
        validate=validate,
        threads=threads,
        timeout=timeout,
        output=output,
        kernel=kernel,
        label=label,
        repeat=repeat,
        energy=energy,
    )
    runner = Runner(request, results, csv)
    runner.execute()
    if runner.run.write_errors:
        error = DeviceError("\n".join(runner.run.write_errors))
        error.run = runner.run
        raise error
    return runner.run
