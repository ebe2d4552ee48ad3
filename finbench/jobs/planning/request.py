"""Reading a run's arguments. Everything that can be refused without a device is refused here."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from finbench.backends import BACKENDS
from finbench.benchmarks.registry import Registry, registry
from finbench.counts import is_range, parse_count, parse_counts, parse_range, parse_seconds
from finbench.errors import InputError
from finbench.hardware.host import usable_cores
from finbench.jobs.options import Measuring, Options
from finbench.jobs.planning.build_options import read_build_options
from finbench.jobs.planning.edited_kernel import EditedKernel, read_edited_kernel
from finbench.jobs.planning.kernel_files import KernelFiles, read_kernel_files
from finbench.jobs.planning.measuring import REQUEST_ITEMS, read_measuring, taking_requests
from finbench.names import choose, fold
from finbench.selection.discovery import check_compiler
from finbench.selection.selector import Selector
from finbench.spec import PRECISIONS, Benchmark, Implementation
from finbench.spec.benchmark import MOST_SIZE
from finbench.spec.parameters import Count, Number, Parameter, Params, Value
from finbench.tables.files import as_path
from finbench.tables.output_file import OutputFile
from finbench.tables.writer import check_row_count, output_path

if TYPE_CHECKING:
    from finbench.books.stored import StoredBook

MOST_CASES = 10_000
MOST_LABEL_CHARACTERS = 1_000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    """A run's options, and what is read from those that need checking."""

    options: Options
    # Each benchmark with each combination of its parameters.
    workloads: Sequence[tuple[Benchmark, Params]]
    # Each picks one device. An optional one may match nothing, so long as another matches.
    selectors: Sequence[Selector]
    optional_selectors: Sequence[Selector]
    ports: Sequence[Path]
    # None stands for the benchmark's default.
    precisions: Sequence[str | None]
    sizes: Sequence[int | None]
    seed: int
    measuring: Measuring
    # None stands for all the cores.
    thread_counts: Sequence[int | None]
    timeout_s: float | None
    book: "StoredBook | None"
    output: OutputFile | None
    kernel_files: KernelFiles
    build_options: tuple[str, ...]
    label: str
    repeats: int
    # The names of those to run. With none, each that a device's backend has is run.
    implementations: Sequence[str]
    # About plugins that failed to load, and benchmarks that are left out.
    warnings: Sequence[str]
    # By benchmark: a suite's size, in place of the benchmark's own default.
    default_sizes: Mapping[str, int]

    @property
    def threads(self) -> int | None:
        """The number of threads, for the jobs that take only one."""
        if self.thread_counts[1:]:
            raise InputError("Give one number of threads. Only `finbench run`, without --mpi, takes several.")
        return self.thread_counts[0]


def _unique(items: Iterable[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


def _listed(value: object, name: str) -> list[object]:
    """The values in a comma list or a sequence, or a lone value."""
    if isinstance(value, str):
        parts = [part.strip() for part in value.split(",")]
        if any(len(part) > 1 and part[0] == "0" and part.isdigit() for part in parts[1:]):
            raise InputError(f"In {name}, a comma separates values: write 5_000_000 or 0.05, not {value!r}.")
        values: list[object] = list(parts)
    elif isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0:
        values = [part for item in itertools.islice(value, MOST_CASES + 1) for part in _listed(item, name)]
    else:
        values = [value]
    if not values or "" in values:
        raise InputError(f"{name} has an empty value.")
    return values


def _counts(value: object, flag: str, name: str, most: int) -> Sequence[int | None]:
    if value is None:
        return [None]
    return _unique(count for part in _listed(value, flag) for count in parse_counts(part, name, 1, most))


def read_precisions(value: object) -> Sequence[str | None]:
    if value is None:
        return [None]
    return _unique(choose(name, PRECISIONS, "precision") for name in _listed(value, "precision"))


def read_paths(value: object, kind: str) -> list[Path]:
    """`value` is a file's path, several, or None."""
    names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return _unique(path for name in names if (path := as_path(name, kind)))


def registry_with(plugins: object) -> Registry:
    """The benchmarks, with those of `plugins`."""
    return registry(read_paths(plugins, "A plugin"))


def _benchmarks(names: object, known: Registry) -> list[Benchmark]:
    chosen = [known.choose(name, "all") for name in _listed(names, "The benchmark list")]
    return _unique(each for name in chosen for each in known.benchmarks.values() if name in ("all", each.name))


def _implementations(names: object, benchmarks: Sequence[Benchmark]) -> list[str]:
    known = _unique(
        [Implementation.name, *(each.name for benchmark in benchmarks for each in benchmark.implementations)]
    )
    return (
        [] if names is None else _unique(choose(n, known, "implementation") for n in _listed(names, "implementation"))
    )


def check_case_count(count: int) -> None:
    if count > MOST_CASES:
        raise InputError(f"This sweep has {count:,} cases or more, and the limit is {MOST_CASES:,}. Split it up.")


def check_one_case(count: int) -> None:
    if count > 1:
        raise InputError("An output file holds one case. Name one benchmark, backend, precision, size and so on.")


def _values(parameter: Parameter, value: object) -> Sequence[Value]:
    """A parameter's one value, or each value of a range."""
    if isinstance(parameter, Count):
        return parse_counts(value, parameter.name, parameter.low, parameter.high)
    if isinstance(parameter, Number) and is_range(value):
        return parse_range(value, parameter.name, parameter.parse)
    return [parameter.parse(value)]


def _workloads(benchmarks: Sequence[Benchmark], settings: Mapping[str, object]) -> list[tuple[Benchmark, Params]]:
    known = _unique(parameter.name for benchmark in benchmarks for parameter in benchmark.parameters)
    owners = " or ".join(benchmark.name for benchmark in benchmarks)
    given = {choose(name, known, f"{owners} parameter"): _listed(value, name) for name, value in settings.items()}
    if len(given) < len(settings):
        raise InputError(f"A parameter is set twice among {', '.join(settings)}. To try several values, list them.")
    workloads: list[tuple[Benchmark, Params]] = []
    for benchmark in benchmarks:
        values: dict[str, list[Value]] = {
            p.name: _unique(each for value in given.get(p.name, [p.default]) for each in _values(p, value))
            for p in benchmark.parameters
        }
        check_case_count(len(workloads) + math.prod(map(len, values.values())))
        for combination in itertools.product(*values.values()):
            params = dict(zip(values, combination, strict=True))
            benchmark.check_params(params)
            workloads.append((benchmark, params))
    return workloads


def _selectors(options: Options, backend: object) -> tuple[list[Selector], list[Selector]]:
    for flag, word in (("platform", options.platform), ("device", options.device)):
        if word is not None and not (isinstance(word, str) and fold(word)):
            raise InputError(f"{flag} must be a name, not {word!r}. `finbench devices` lists them.")
    selector = functools.partial(Selector, options.platform, options.device, compiler=options.compiler)
    if backend is None:
        return [selector()], []
    named = _unique(choose(name, [*BACKENDS, "all"], "backend") for name in _listed(backend, "backend"))
    optional = [
        name for name, each in BACKENDS.items() if "all" in named and name not in named and not each.only_when_named
    ]
    return [selector(name) for name in named if name != "all"], list(map(selector, optional))


def _kernel_files(options: Options, benchmarks: Sequence[Benchmark], implementations: Sequence[str]) -> KernelFiles:
    """A file says what its backend and precision are. Flags may repeat that, but not contradict it."""
    paths = read_paths(options.kernel, "kernel")
    if paths and (len(benchmarks) > 1 or len(implementations) > 1):
        raise InputError("A kernel file is for one benchmark and one implementation. Name only that one.")

    def read(path: Path) -> EditedKernel:
        edited = read_edited_kernel(path, benchmarks[0], *implementations)
        for flag, own in (("backend", edited.backend), ("precision", edited.precision)):
            given = getattr(options, flag)
            if given is not None and {fold(str(word)) for word in _listed(given, flag)} != {own}:
                raise InputError(f"The kernel in {path} is {own}, so --{flag} can only be {own}.")
        return edited

    files = read_kernel_files(paths, read)
    if files.are_ranked and options.mpi:
        raise InputError("A job ends at its first failure, so --mpi takes one kernel file.")
    return files


def refuse_dataset(params: Mapping[str, object] | None) -> None:
    if any(fold(str(name)) == "dataset" for name in params or ()):
        raise InputError("Your own rows take the place of a dataset, so dataset can't be set as well.")


def _with_book(request: Request, path: Path, from_python: bool) -> Request:
    """The request with the user's rows in place of a dataset."""
    from finbench.books.book import open_book
    from finbench.books.reading import make_reading
    from finbench.books.stored import store_book

    options, benchmark = request.options, request.workloads[0][0]
    refuse_dataset(options.params)
    refinement = benchmark.refinement
    if request.output and refinement and not refinement.is_overridden_by(options.params or ()):
        raise InputError(
            f"`run` times one grid, which may be too coarse for your rows. For their prices, use `finbench price "
            f"{benchmark.name}`. To write one grid's values, set {' or '.join(refinement.coarser)}."
        )
    if any(other is not benchmark for other, _ in request.workloads):
        raise InputError("An input file is for one benchmark. Name only that one.")
    settings = [params for _, params in request.workloads]
    how = make_reading(benchmark, settings, **options.reading, from_python=from_python)
    book = store_book(open_book(benchmark, path, how), path)
    workloads = [(benchmark, {**params, "dataset": book.dataset}) for params in settings]
    return dataclasses.replace(request, book=book, workloads=workloads)


def read_output(name: object, book: Path | None, force: bool) -> OutputFile | None:
    """The file that `--output` names, if it does. It is yet to be checked."""
    return OutputFile(path, book, bool(force)) if (path := output_path(name)) else None


def _label(text: object) -> str:
    # Bytes that aren't valid in the locale reach Python as lone surrogates, which no file could hold.
    label = str(text or "").encode(errors="backslashreplace").decode()
    if len(label) > MOST_LABEL_CHARACTERS:
        raise InputError(f"The label has {len(label):,} characters, and the limit is {MOST_LABEL_CHARACTERS:,}.")
    return label


def read_request(benchmarks: object, options: Options, from_python: bool = False) -> Request:
    """Check the options. With `from_python`, advice on reading a book names keywords and not flags."""
    if not isinstance(options.params, Mapping | None):
        raise InputError(f"params must map names to values, as {{'steps': 100}} does, not {options.params!r}.")
    known = registry_with(options.plugins)
    named, left_out = _benchmarks(benchmarks, known), list[str]()
    if options.latency:
        named, left_out = taking_requests(named, options)
    backend, precision = options.backend, options.precision
    implementations = _implementations(options.implementation, named)
    workloads = _workloads(named, options.params or {})
    files = _kernel_files(options, named, implementations)
    if files.usable:
        backend, precision = [each.backend for each in files.usable], [each.precision for each in files.usable]
    selectors, optional = _selectors(options, backend)
    if files.are_ranked:
        selectors, optional = [], selectors
    ports = read_paths(options.ports, "A port")
    if ports and options.mpi:
        raise InputError("A port chooses its own device, so ranks can't be placed. Run --port without --mpi.")
    if ports and (options.platform, options.device, backend) == (None, None, None):
        selectors = []
    read_build_options(options.compiler, named, "--compiler")
    check_compiler(
        options.compiler, (name for name in BACKENDS if any(each.may_use(name) for each in (*selectors, *optional)))
    )
    precisions = read_precisions(precision)
    is_request = options.latency and options.size is None and options.input is None
    sizes = [REQUEST_ITEMS] if is_request else _counts(options.size, "size", "size", MOST_SIZE)

    repeats = parse_count(options.repeat, "repeat", 1, MOST_CASES)
    cases = repeats * len(workloads) * len(precisions) * len(sizes) * (len(selectors) + len(optional) + len(ports))
    check_case_count(cases)
    if options.output is not None:
        check_one_case(cases)
    source = as_path(options.input, "input")
    request = Request(
        options=options,
        workloads=workloads,
        selectors=selectors,
        optional_selectors=optional,
        ports=ports,
        precisions=precisions,
        sizes=sizes,
        seed=parse_count(options.seed, "seed", 0, 2**64 - 1),
        measuring=read_measuring(options),
        thread_counts=_counts(options.threads, "threads", "threads, on this machine,", usable_cores()),
        timeout_s=None if options.timeout is None else parse_seconds(options.timeout, "timeout"),
        book=None,
        output=read_output(options.output, source, options.force),
        kernel_files=files,
        build_options=read_build_options(options.build_options, named),
        label=_label(options.label),
        repeats=repeats,
        implementations=implementations,
        warnings=[*known.warnings, *left_out, *files.warnings],
        default_sizes={},
    )
    if float(request.measuring.sustain or 0) >= (request.timeout_s or math.inf):
        raise InputError(f"Each case is launched for {request.measuring.sustain:g} s, so --timeout must be longer.")
    # Reading a file is slow, so it comes after every other check.
    if source:
        request = _with_book(request, source, from_python)
    elif given := [name for name, value in options.reading.items() if value]:
        raise InputError(f"--{given[0].replace('_', '-')} says how to read a file, so it needs --input FILE.")
    if request.output:
        rows = request.book.count if request.book else named[0].default_size
        check_row_count(request.output.path, sizes[0] or rows)
    return request
