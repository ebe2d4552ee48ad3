"""Writing the project's files."""

import itertools
import os
import secrets
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import jinja2
import numpy as np

from finbench.backends import BACKENDS, CPP_BACKENDS
from finbench.backends.source import expand, kernel_text, stated_shape, text_implementation
from finbench.counts import format_count
from finbench.engine import memory
from finbench.engine.workspace import layout
from finbench.errors import InputError
from finbench.hardware.host import available_memory_bytes
from finbench.jobs.export.answers import Answers, from_certified_run, from_reference
from finbench.jobs.export.steps import step_lines
from finbench.jobs.options import Options
from finbench.jobs.planning.plan import cases_for, choose_devices
from finbench.jobs.planning.request import Request, read_paths, read_request
from finbench.kernels import KERNELS, PORT_HEADER
from finbench.names import choose
from finbench.selection.selector import Selector
from finbench.spec import Array, KernelText, Launch, Problem
from finbench.spec.parameters import format_value
from finbench.tables.files import as_path, check_writable, write_error
from finbench.version import VERSION

EXPORTED_BACKENDS = (*CPP_BACKENDS, "cuda")
_TEMPLATES = Path(__file__).with_name("templates")
_C_TYPES = {"float32": "float", "float64": "double"}


def _problem(request: Request) -> Problem:
    if request.workloads[1:] or request.precisions[1:] or request.sizes[1:]:
        raise InputError("A project holds one case. Name one benchmark, precision, size and value of each parameter.")
    ((benchmark, params),) = request.workloads
    size, most = request.sizes[0] or benchmark.default_size, min(benchmark.most_size, memory.MOST_ITEMS)
    if size > most:
        raise InputError(f"A project makes one launch, of at most {most:,} {benchmark.items}, not {size:,}.")
    problem = Problem(benchmark, request.precisions[0] or benchmark.default_precision, size, params, request.seed)
    if (needed := 3 * size * problem.bytes_per_item) > (available := available_memory_bytes()):
        raise InputError(f"That case needs {needed:,} bytes of memory, and {available:,} are available. Lower --size.")
    return problem


def _check_folder(folder: Path) -> None:
    """A project is there to be edited, so none is ever replaced."""
    try:
        if os.path.lexists(folder) and any(folder.iterdir()):
            raise InputError(f"{folder} isn't empty. Name a new folder with --out.")
    except OSError as error:
        raise write_error(folder, error) from error
    check_writable(folder / "CMakeLists.txt", folder)


def _data(launch: Launch, inputs: dict[str, Array], answers: Answers) -> Iterator[tuple[str, Array]]:
    """Each stored array, with its file's name. Kernels compute the padding too, so that repeats the last item."""
    yield from launch.problem.tables.items()
    for name, values in inputs.items():
        padding = [(0, launch.tiles * launch.tile - launch.count)] + [(0, 0)] * (values.ndim - 1)
        yield name, np.pad(values, padding, "edge")
    yield "checked.items", answers.items.astype(np.uint64)
    for kind, ranges in (("ranges", {**answers.outputs, **answers.aggregates}), ("mean_ranges", answers.means)):
        yield from ((f"{name}.{kind}", values.astype(np.float64)) for name, values in ranges.items())


def _flags(problem: Problem, request: Request) -> str:
    """The words that name the case on a command line. A plugin's folder is left out, since projects get published."""
    changed = {name: value for name, value in problem.params.items() if value != problem.benchmark.defaults[name]}
    pairs = [("--precision", problem.precision), ("--size", format_count(problem.size))]
    pairs += [("--set", f"{name}={format_value(value)}") for name, value in changed.items()]
    pairs += [("--seed", str(problem.seed))] if problem.seed else []
    pairs += [("--plugin", path.name) for path in read_paths(request.options.plugins, "A plugin")]
    pairs += [("--implementation", name) for name in request.implementations]
    return shlex.join([problem.benchmark.name, *itertools.chain(*pairs)])


def _sources(
    backend: str, implementation: KernelText, launch: Launch, text: str, answers: Answers, flags: str
) -> dict[str, str]:
    problem, slots = launch.problem, layout(implementation, launch)
    fixed = {name: format_value(value) for name, value in problem.params.items() if name != "dataset"}
    values = {
        "version": VERSION,
        "backend": backend,
        "title": BACKENDS[backend].title,
        "problem": problem,
        "tile": launch.tile,
        "slots": slots,
        "c_type": lambda dtype: _C_TYPES.get(dtype.name, f"{dtype.name}_t"),
        "total_bytes": sum(slot.size_bytes for slot in slots.values()),
        "answers": answers,
        "steps": "\n".join(step_lines(implementation, launch, text)),
        "flags": flags,
        "only": {"precision": problem.precision, "size": problem.size, **fixed},
    }
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    files = {"kernels.h": text, PORT_HEADER.name: PORT_HEADER.read_text("utf-8")}
    files["host.h"] = f"#pragma once{expand(KERNELS / f'host/{_host_of(backend)}.h')}"
    files["errors.h"] = expand(KERNELS / "host/c_function.h").lstrip()
    if backend == "cuda":
        files["launch.h"] = expand(KERNELS / "host/hip_launch.h").lstrip()
    for template in sorted(_TEMPLATES.iterdir()):
        content = template.read_text("utf-8")
        if template.suffix == ".j2":
            content = environment.from_string(content).render(values)
        files[template.name.removesuffix(".j2")] = content
    return files


def _host_of(backend: str) -> str:
    return "hip" if backend == "cuda" else backend


def _write(folder: Path, sources: dict[str, str], data: Iterator[tuple[str, Array]]) -> None:
    """The files are made in a hidden folder, so that a failure leaves no half of a project."""
    draft, is_new = folder / f".draft-{secrets.token_hex(4)}", not folder.exists()
    try:
        (draft / "data").mkdir(parents=True)
        for name, text in sources.items():
            (draft / name).write_text(text, encoding="utf-8")
        for name, values in data:
            (draft / "data" / name).write_bytes(np.ascontiguousarray(values).data)
        for path in draft.iterdir():
            path.rename(folder / path.name)
        is_new = False
    except OSError as error:
        raise write_error(folder, error) from error
    finally:
        shutil.rmtree(folder if is_new else draft, ignore_errors=True)


def export_project(benchmark: object, out: object, options: Options) -> Path:
    if options.backend is None or not (folder := as_path(out, "out")):
        raise InputError(f"Give --backend, as one of {', '.join(EXPORTED_BACKENDS)}; and a new folder, as --out.")
    backend = choose(options.backend, EXPORTED_BACKENDS, "backend to export for")
    request = read_request(benchmark, options)
    problem = _problem(request)
    implementation = text_implementation(problem.benchmark, backend, *request.implementations[:1])
    _check_folder(folder)

    text = kernel_text(problem.benchmark, implementation, backend, problem.precision, params=problem.params)
    shape = stated_shape(text, implementation)
    room_bytes = memory.MOST_BYTES_ON_GPU if BACKENDS[backend].reaches_gpus else memory.SMALL_BATCH_BYTES
    launch = Launch(problem, 0, problem.size, shape.tile, shape, room_bytes, room_bytes // 2)
    made = problem.inputs(0, problem.size)
    inputs = {c.name: np.asarray(made[c.name]).astype(c.dtype(problem.precision)) for c in problem.benchmark.inputs}
    if problem.benchmark.certify:
        answers = from_certified_run(cases_for(request, choose_devices([Selector()])[0])[0])
    else:
        answers = from_reference(problem, inputs)
    sources = _sources(backend, implementation, launch, text, answers, _flags(problem, request))
    # The answers may have taken minutes, in which another export could have filled the folder.
    _check_folder(folder)
    _write(folder, sources, _data(launch, inputs, answers))
    return folder
