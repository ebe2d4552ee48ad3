"""The public functions. Each imports what it needs late, so that `import finbench` stays quick."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol

from finbench.errors import DeviceError
from finbench.hardware.device import Device
from finbench.jobs.options import ALL, FOR_A_SCORE, Count, Names, Options, PathName
from finbench.names import suggestion
from finbench.records.comparison import Comparison
from finbench.records.history import History
from finbench.records.prices import Prices
from finbench.records.result import Run

if TYPE_CHECKING:
    from finbench.jobs.sides import Side

Keywords = ParamSpec("Keywords")


def devices(*backends: str, compiler: str | None = None) -> list[Device]:
    """Every device, best first. Those of an array library, OpenMP, SYCL or HIP are there only if it is named."""
    from finbench.selection.discovery import devices_in, discover_with
    from finbench.selection.selector import ranked

    return ranked(devices_in(discover_with(backends, compiler)))


def _options(function: str, given: Mapping[str, Any], known: Sequence[str]) -> Options:
    if unknown := next((name for name in given if name not in known), None):
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown!r}.{suggestion(unknown, known)}")
    return Options(**given)


def _saved(run: Run) -> Run:
    if run.write_errors:
        error = DeviceError("\n".join(run.write_errors))
        error.run = run
        raise error
    return run


class _Run(Protocol[Keywords]):
    def __call__(self, benchmarks: Names, *none: Keywords.args, **options: Keywords.kwargs) -> Run: ...


def _with_keywords_of(kind: Callable[Keywords, Options]) -> Callable[[Callable[..., Run]], _Run[Keywords]]:
    """Show a function's `**options` as that class's fields, to type checkers and to `help`."""

    def decorate(function: Callable[..., Run]) -> _Run[Keywords]:
        own = inspect.signature(function)
        parameters = [own.parameters["benchmarks"], *inspect.signature(kind).parameters.values()]
        vars(function)["__signature__"] = own.replace(parameters=parameters)
        return function

    return decorate


@_with_keywords_of(Options)
def run(benchmarks: Names, **options: Any) -> Run:
    """Run, validate and time benchmarks, as `finbench run` does. Keywords are its flags, and `params` is `--set`.

    Nothing is printed, and a record is saved only if `results` names a folder. A case that fails is a row.
    With `mpi`, every rank must make the call; each gets the same `Run`, and rank 0 alone saves it.

    Raises InputError for a bad argument, NoDeviceError if nothing matches or no case can run, and DeviceError if a
    file can't be written. If that happens after a case has run, the error's `run` holds the results.
    """
    from finbench.jobs.start import starting

    with starting(benchmarks, _options("run", options, ALL), None) as (_, make_runner):
        runner = make_runner()
        runner.execute()
    return _saved(runner.run)


def score(records: "Side | None" = None, *, size_class: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Run the suite, as `finbench score` does, or score `records`: a `Run`, a record, a folder, or a list of them.

    `size_class` is `--class`, and the other keywords are its flags. The result is what `--json` prints.
    It raises as `run` does.
    """
    from finbench.jobs.score import SuiteRunner, scores_in
    from finbench.jobs.sides import records_of
    from finbench.reporting.score_table import score_fields

    given = _options("score", options, FOR_A_SCORE)
    if records is None:
        runner = SuiteRunner(size_class or "default", given)
        runner.execute()
        records = _saved(runner.run)
    elif unused := [name for name in options if name != "precision"]:
        raise TypeError(f"score() takes {unused[0]!r} only for a new run, and not with records.")
    return score_fields(scores_in(records_of(records, warnings.warn), given.precision, size_class))


def _texts(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def compare(
    old: "Side",
    new: "Side",
    *,
    threshold: float | str = "5%",
    metric: str | Iterable[str] = "kernel",
    fail_on: str | Iterable[str] = (),
    only: Names = (),
) -> Comparison:
    """Compare two sets of runs, as `finbench compare` does. Each is a `Run`, a record, a folder, or a list of them.

    Nothing is printed, and a regression is the result's `exit_code`. Raises InputError for a bad argument or record,
    and if no case matches.
    """
    from finbench.jobs.compare import compare_sides

    return compare_sides(old, new, threshold, metric, fail_on, _texts(only))


def history(records: "Side", *, only: Names = (), threshold: float | str = "5%") -> History:
    """Follow each case and score over `records`, as `finbench history` does: a `Run`, a record, a folder or a list.

    Nothing is printed, and a regression is the result's `exit_code`. Raises InputError for a bad argument or record.
    """
    from finbench.jobs.history import history_of

    return history_of(records, _texts(only), threshold)


def export(
    benchmark: str,
    *,
    backend: str,
    out: PathName,
    precision: str | None = None,
    size: Count | None = None,
    params: Mapping[str, object] | None = None,
    seed: int = 0,
    plugins: PathName | Iterable[PathName] | None = None,
    implementation: str | None = None,
) -> Path:
    """Write one case as a CMake project in the new folder `out`, as `finbench export` does, and return that folder.

    Raises InputError for a bad argument, and DeviceError if a file can't be written.
    """
    from finbench.jobs.export.project import export_project

    options = Options(
        backend=backend,
        precision=precision,
        size=size,
        params=params,
        seed=seed,
        plugins=plugins,
        implementation=implementation,
    )
    return export_project(benchmark, out, options)


def price(
    benchmark: str,
    table: object = None,
    /,
    *,
    params: Mapping[str, object] | None = None,
    platform: str | None = None,
    device: str | None = None,
    backend: str | None = None,
    compiler: str | None = None,
    precision: str = "fp64",
    validate: str = "auto",
    threads: int | None = None,
    plugins: PathName | Iterable[PathName] | None = None,
    implementation: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    column: Mapping[str, str] | None = None,
    unit: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    valuation_date: object = None,
    skip_invalid: bool = False,
    **inputs: object,
) -> Prices:
    """Price your own rows, check the answers against the reference, and return an array for each output.

    Inputs are keywords, each a scalar or an array, which broadcast together; or the columns of `table`, which is a
    DataFrame, an Arrow table, a dict or a file's path. A keyword takes the place of a table's column; beside a file
    it is a scalar. The other keywords are `finbench price`'s flags, and `params` is `--set`.

    A ReadingWarning says what was assumed about a table, and how it was read if a column was left or has another name.

    Raises InputError for a bad argument or row, NoDeviceError if no device matches, ValidationError for a wrong
    answer, and DeviceError if the device fails.
    """
    from finbench.books.reading import make_reading
    from finbench.jobs.price.job import read_price_request
    from finbench.jobs.price.to_arrays import price_arrays

    options = Options(
        params=params,
        platform=platform,
        device=device,
        backend=backend,
        compiler=compiler,
        precision=precision,
        validate=validate,
        threads=threads,
        plugins=plugins,
        implementation=implementation,
    )
    request = read_price_request(benchmark, options)
    for warning in request.warnings:
        warnings.warn(warning, stacklevel=2)
    how = make_reading(
        request.workloads[0][0],
        params=[request.workloads[0][1]],
        sheet=sheet,
        encoding=encoding,
        column=column,
        unit=unit,
        date_order=date_order,
        decimal=decimal,
        valuation_date=valuation_date,
        skip_invalid=skip_invalid,
        from_python=True,
    )
    return price_arrays(request, table, inputs, how)
