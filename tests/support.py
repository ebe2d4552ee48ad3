"""Helpers that tests in several folders use."""

import csv
import dataclasses
import functools
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.backends.opencl.pocl_trial import with_own_builtins
from finbench.backends.source import default_shape, kernel_text, text_implementation
from finbench.benchmarks import BUILT_IN, certificates
from finbench.benchmarks.registry import registry
from finbench.engine import references
from finbench.engine.estimates import estimates_from
from finbench.engine.references import References
from finbench.engine.validation import validate
from finbench.hardware.device import Device
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring, Options
from finbench.jobs.planning.earned_features import with_features
from finbench.jobs.planning.request import read_request
from finbench.selection.discovery import discover
from finbench.spec import DATE, Problem

TESTS = Path(__file__).parent
ROOT = TESTS.parent
ROCM = ROOT / ".venv/rocm"
FINBENCH = [sys.executable, "-m", "finbench"]
SHARES, COUNTING = TESTS / "plugins/shares.py", TESTS / "plugins/counting.py"
BENCHMARKS = {benchmark.name: registry().find(benchmark.name) for benchmark in BUILT_IN}
# With these, a run of every benchmark is quick.
SMALL = {"steps": 35, "assets": 2, "nodes": 70, "trades": 30, "factors": 37, "desks": 5}
SET_SMALL = " ".join(f"--set {name}={value}" for name, value in SMALL.items())


def missing(reason):
    """For things that CI installs: there, their absence must not pass as a skip."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@functools.cache
def present():
    """PoCL's wheel links with `ld`, and without that it can run nothing."""
    devices = [device for device in finbench.devices() if device.backend != "numpy" and device.type != "simulator"]
    devices = [with_features(device) for device in devices]
    return [device for device in devices if shutil.which("ld") or device.origin != "from PoCL's wheel"]


def unusable():
    """Why any OpenCL device on this machine can't be used."""
    return [fault.problem for fault in discover(["opencl"])[0].unusable]


def pocl_device():
    if device := next((d for d in present() if d.runtime == "pocl" and d.type == "cpu"), None):
        return device
    if reasons := [reason for reason in unusable() if "PoCL" in reason]:
        pytest.skip(reasons[0])
    return missing("no PoCL, or no `ld` for it")


def small(name):
    return {key: value for key, value in SMALL.items() if key in BENCHMARKS[name].defaults}


def problem(name, precision="fp32", size=1000, seed=0, **params):
    return Problem(BENCHMARKS[name], precision, size, {**BENCHMARKS[name].defaults, **params}, seed)


def launch(device, problem, inputs=None, start=0):
    """A kernel's outputs, and the inputs as it saw them, from one launch in this process."""
    if problem.precision not in device.precisions:
        pytest.skip(f"{device.name} has no {problem.precision}")
    with Case(problem, device).executor().load(start, problem.size, inputs) as chunk:
        chunk.round_trip()
        return tuple({name: v.copy() for name, v in side.items()} for side in (chunk.inputs, chunk.outputs))


def estimates(device, problem):
    """A kernel's estimates, from one launch in this process. They aren't validated, so a large problem is quick."""
    if problem.precision not in device.precisions:
        pytest.skip(f"{device.name} has no {problem.precision}")
    with Case(problem, device).executor().load(0, problem.size) as chunk:
        chunk.round_trip()
        return estimates_from(problem, [chunk.reductions()])


def verdict_of(device, problem, mode="full"):
    """Of one launch in this process."""
    if problem.precision not in device.precisions:
        pytest.skip(f"{device.name} has no {problem.precision}")
    with Case(problem, device, Measuring(validate=mode)).executor().load(0, problem.size) as chunk:
        chunk.round_trip()
        return chunk.verify()


def check_by_blocks(monkeypatch, paths=512):
    """Have small problems with early exercise checked as large ones are: on a few blocks, and by the device's sums."""
    monkeypatch.setattr(certificates, "_LONGEST_SCENARIO_S", 0)
    monkeypatch.setattr(certificates, "_LONGEST_BASE_CASE_S", 0)
    monkeypatch.setattr(certificates, "BLOCK_PATHS", paths)
    monkeypatch.setattr(references, "OUTSIDE_BUDGET_S", 1e-9)


def validate_chunk(problem, first, inputs, outputs, mode):
    """The verdict on some outputs, as the items from `first` on of a problem that is large enough to hold them."""
    whole = dataclasses.replace(problem, size=max(problem.size, first + len(next(iter(outputs.values())))))
    return validate(problem, first, inputs, outputs, References(whole, mode, use_processes=False))


def columns_of(name, rows):
    """Rows in the order of a benchmark's inputs, with dates as text, as its columns."""
    columns = {}
    for column, values in zip(BENCHMARKS[name].inputs, zip(*rows, strict=True), strict=True):
        dates = column.integer == DATE
        columns[column.name] = np.array(values, "datetime64[D]" if dates else float).astype(column.dtype("fp64"))
    return columns


def reference(name, rows, precision="fp64", **params):
    case = problem(name, precision, len(rows), **params)
    return case.benchmark.reference(case, np.arange(len(rows)), columns_of(name, rows))


def validated(device, name, precision, rows, **params):
    """A kernel's outputs for these rows. They must pass validation."""
    case = problem(name, precision, len(rows), **params)
    inputs, outputs = launch(device, case, columns_of(name, rows))
    assert validate_chunk(case, 0, inputs, outputs, "full").failure is None
    return outputs


# As a user might write it, with one option at a time.
PLAIN_BLACK_SCHOLES = """\
KERNEL black_scholes(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike,
                     INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility,
                     OUTPUT(real) price) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]);
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i]);
    }
}
"""


def edited(name, language, *replacements, precision="fp32"):
    text = kernel_text(BENCHMARKS[name], text_implementation(BENCHMARKS[name], language), language, precision)
    if name == "black-scholes" and replacements:
        text = text[: text.index("KERNEL black_scholes(")] + PLAIN_BLACK_SCHOLES
    for old, new in replacements:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def text_for(device, name, precision):
    """A benchmark's text with the launch shape and the features that it gets on a device."""
    text = text_implementation(BENCHMARKS[name], device.backend)
    return kernel_text(
        BENCHMARKS[name], text, device.backend, precision, default_shape(text, precision, device), device
    )


def amd_assembly(text, architecture):
    """By the Clang and the device libraries of ROCm 6.4."""
    if not (ROCM / "bin/clang-19").exists():
        missing("compiling for AMD GPUs needs ROCm's device libraries: see .ci/run")
    # A loop that is to be unrolled only in part may be left as it is.
    options = (
        f"-x cl -cl-std=CL1.2 -O3 -Werror -Wno-pass-failed -target amdgcn-amd-amdhsa -mcpu={architecture} -S -o - -"
    )
    command = [ROCM / "bin/clang-19", f"--rocm-device-lib-path={ROCM}/lib/amdgcn/bitcode", *options.split()]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def quick_build(device):
    """The build option for a GPU's launch shape on a CPU, where optimising its barriers takes up to half a minute."""
    return "-cl-opt-disable" if device.type == "cpu" else None


def edited_case(device, problem, *replacements):
    text = edited(problem.benchmark.name, device.backend, *replacements, precision=problem.precision)
    return Case(problem, device, edited_text=text, build_options=tuple(filter(None, [quick_build(device)])))


def gpu(device_id, name="GPU", **fields):
    """A made-up device record."""
    defaults = {"type": "gpu", "vendor": "", "platform": "Platform", "driver": "1"}
    return Device(id=device_id, backend=device_id.split(":")[0], name=name, **defaults | fields)


def write_files(files):
    """Each holds its value and a line end, as the kernel's files do."""
    for name, value in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{value}\n")


def needs_c_compiler():
    if sys.platform != "linux" or not shutil.which("cc") or not Path("/usr/include/CL/cl_layer.h").exists():
        missing("simulated drivers need Linux, a C compiler and opencl-c-headers")


def tool(name):
    """The path of a program that CI installs."""
    found = shutil.which(name) or shutil.which(name, path=ROOT / ".venv/sycl/bin")
    return found or missing(f"{name} isn't installed: see .ci/run")


def nvcc():
    """It is large, so CI uses it only where the machine has it."""
    return shutil.which("nvcc") or pytest.skip("no nvcc")


def has_cuda_gpu():
    return any(device.backend == "cuda" for device in present())


def built(*command, **options):
    """Run a compiler or a build tool, which must succeed."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def simulated(machine, *options, features="none", functions=""):
    """The words that put a command on a simulated machine. Its compiler puts `functions` ahead of every text."""
    pocl_device()
    prelude = with_own_builtins("") if any(device.own_builtins for device in present()) else "\n"
    needs_c_compiler()
    # A real CUDA device would outrank the simulated ones.
    return [
        "env",
        "CUDA_VISIBLE_DEVICES=",
        f"FAKE_GPU_PRELUDE={prelude}{functions}",
        f"FINBENCH_FEATURES={features}",
        sys.executable,
        str(TESTS / "fake_gpu/run.py"),
        *map(str, options),
        machine,
    ]


def failing(*packages):
    """The environment for a machine on which these packages don't import."""
    Path("broken").mkdir()
    for package in packages:
        Path("broken", f"{package}.py").write_text(f"raise ImportError('{package} is broken')")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(Path("broken").absolute()), os.environ.get("PYTHONPATH")]))}


def cli(line, *more, before=(), env=None, timeout=240):
    """Run the real command. No run may end in a traceback."""
    result = subprocess.run(
        [*before, *FINBENCH, *line.split(), *map(str, more)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, "COLUMNS": "80", "PYTHONIOENCODING": "utf-8", **(env or {})},
        timeout=timeout,
        check=False,
    )
    assert "--debug" in line or "Traceback" not in result.stderr, result.stderr
    # Messages are wrapped, so tests search this.
    result.words = " ".join((result.stdout + result.stderr).split())
    return result


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def saved_rows(folder="results"):
    (path,) = Path(folder).glob("*.csv")
    return rows_of(path.read_text(encoding="utf-8"))


def saved_details(folder="results"):
    """Each case's `extra_info`: those that passed, and then the others."""
    (path,) = Path(folder).glob("*.json")
    record = json.loads(path.read_text(encoding="utf-8"))
    return [entry["extra_info"] for entry in record["benchmarks"] + record["untimed"]]


def request_for(benchmarks, **options):
    return read_request(benchmarks, Options(**options))
