"""`finbench export`: a project that builds, checks and times one case with no Python."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.errors import DeviceError, InputError
from finbench.jobs.export import project
from finbench.jobs.export.answers import from_reference
from finbench.jobs.export.steps import step_lines
from finbench.spec import KernelText, Launch, Step
from support import BENCHMARKS, built, cli, columns_of, has_cuda_gpu, launch, nvcc, problem, small, tool


def lines_for(steps, seed=5):
    text = "KERNEL walk(uint32 date, uint64 seed, OUTPUT(real) paths) {}"
    launch = Launch(problem("monte-carlo", seed=seed), 0, 1000, 100)
    return [line.strip() for line in step_lines(KernelText(source=text, steps=steps), launch, text)]


def test_steps_that_repeat_become_a_loop_and_the_seed_stays_a_variable():
    def steps(launch):
        for date in (5, 9, 7, 5, 3):
            yield Step("walk", [np.uint32(date), np.uint64(launch.problem.seed), "paths"])

    call = 'launch<walk>(queue, /* work-groups */ 10, /* date */ {}, seed, buffers.at("paths"));'.format
    assert lines_for(steps) == [call("5u"), "for (unsigned turn = 0; turn < 4; turn++) {", call("9u - 2 * turn"), "}"]


def test_steps_that_derive_a_number_from_the_seed_are_refused():
    with pytest.raises(InputError, match="its steps work on the seed in Python"):
        lines_for(lambda launch: [Step("walk", [np.uint64(launch.problem.seed + 1)])])


@pytest.mark.parametrize("name", [name for name, each in BENCHMARKS.items() if not each.certify])
def test_the_stored_ranges_hold_the_kernels_answers_and_not_slightly_other_ones(name):
    case = problem(name, BENCHMARKS[name].default_precision, 500, **small(name))
    inputs, outputs = launch(next(each for each in finbench.devices() if each.backend == "numba"), case)
    answers = from_reference(case, inputs)
    for column, ranges in {**answers.outputs, **answers.aggregates}.items():
        values = outputs[column][answers.items] if column in answers.outputs else np.sort(outputs[column])
        low, high = ranges[..., 0], ranges[..., 1]
        assert np.where(np.isnan(values), np.isnan(low) | (low == -np.inf), (low <= values) & (values <= high)).all()
        assert np.isinf(low).mean() < 0.1
    first = case.outputs[0].name
    assert (outputs[first] + 0.01 * (abs(outputs[first]) + 1) > answers.outputs[first][..., 1]).mean() > 0.8


def test_an_option_that_may_be_exercised_or_held_gets_a_range_that_spans_both():
    case = problem("finite-difference", "fp64", 1, nodes=70, steps=35)
    ranges = from_reference(case, columns_of("finite-difference", [(1, 33.0, 40, 1, 0.06, 0, 0.2)])).outputs
    assert ranges["price"][0] == pytest.approx([7, 7])
    assert ranges["gamma"][0, 0] <= 0 < 0.01 < ranges["gamma"][0, 1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("black-scholes --out new", "Give --backend"),
        ("black-scholes --backend cuda", "a new folder, as --out"),
        ("black-scholes --backend opencl --out new", "backend to export for"),
        ("all --backend cuda --out new", "A project holds one case"),
        ("monte-carlo --backend cuda --set steps=1,2 --out new", "A project holds one case"),
        ("monte-carlo --backend cuda --size 1e11 --out new", "A project makes one launch"),
        ("black-scholes --backend cuda --size 9 --out mine", "mine isn't empty"),
        ("black-scholes --backend cuda --size 9 --out mine/kernels.h", "is a file"),
    ],
)
def test_a_bad_export_is_refused_and_nothing_is_lost(line, cause):
    Path("mine").mkdir()
    Path("mine/kernels.h").write_text("my edit")
    result = cli(f"export {line}")
    assert (result.returncode, cause in result.words) == (2, True), result.words
    assert (Path("mine/kernels.h").read_text(), Path("new").exists()) == ("my edit", False)


def test_a_folder_that_is_filled_during_an_export_is_left_as_it_is(monkeypatch):
    def while_another_exports(*arguments):
        Path("new").mkdir()
        Path("new/kernels.h").write_text("the other's")
        return from_reference(*arguments)

    monkeypatch.setattr(project, "from_reference", while_another_exports)
    with pytest.raises(InputError, match="isn't empty"):
        finbench.export("black-scholes", backend="hip", size=9, out="new")
    assert Path("new/kernels.h").read_text() == "the other's"


def test_a_failed_write_leaves_no_half_of_a_project(monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")
        yield

    monkeypatch.setattr(project, "_data", full_disk)
    with pytest.raises(DeviceError, match="No space left"):
        finbench.export("black-scholes", backend="hip", size=9, out="new")
    assert not Path("new").exists()


def exported(name, backend, *cmake_options, precision=None):
    finbench.export(name, backend=backend, size=1009, precision=precision, params=small(name), seed=3, out="project")
    built(tool("cmake"), "-S", "project", "-B", "project/build", *cmake_options)


def run_project(*words, target="benchmark"):
    built("cmake", "--build", "project/build", "--target", target)
    return subprocess.run(["project/build/benchmark", *words], capture_output=True, text=True, check=False)


def assert_passes():
    done = run_project()
    assert (done.returncode, "Passed" in done.stdout, "Kernel time" in done.stdout) == (0, True, True), done.stdout


def run_as_port():
    """By the command in the project's README."""
    built("cmake", "--build", "project/build", "--target", "port")
    line = next(each for each in Path("project/README.md").read_text().splitlines() if "--port" in each)
    return cli(line.strip().removeprefix("finbench").replace("build/", "project/build/"))


def edit(file, old, new):
    text = (path := Path("project", file)).read_text()
    assert text.count(old) == 1
    path.write_text(text.replace(old, new))


@pytest.mark.toolchain
@pytest.mark.parametrize("name", ["implied-vol", "heston-greeks", "quasi-monte-carlo", "repo"])
def test_an_openmp_project_passes_alone_and_as_a_port(name):
    exported(name, "openmp", f"-DCMAKE_CXX_COMPILER={tool('g++')}")
    assert_passes()
    result = run_as_port()
    assert (result.returncode, "exported (OpenMP)" in result.words) == (0, True), result.words


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("name", "file", "old", "new", "finding"),
    [
        ("monte-carlo", "steps.cpp", "/* steps */ 35u", "34u", "payoff: "),
        ("monte-carlo", "kernels.h", "mine[1] = centre;", "mine[1] = centre * 1.001f;", "payoff_moments: the mean"),
        ("cva", "kernels.h", "found[place++] = flipped(batch[n]);", "found[place++] = 0;", "tails: "),
        ("longstaff-schwartz", "steps.cpp", "turn < 34", "turn < 30", "payoff: "),
    ],
)
def test_a_project_that_is_edited_wrongly_exits_with_1_and_no_time(name, file, old, new, finding):
    exported(name, "openmp", f"-DCMAKE_CXX_COMPILER={tool('clang++-15')}")
    edit(file, old, new)
    done = run_project()
    assert (done.returncode, finding in done.stdout, "Kernel time" in done.stdout) == (1, True, False), done.stdout


@pytest.mark.toolchain
def test_a_project_that_cannot_run_exits_with_2():
    exported("black-scholes", "openmp", f"-DCMAKE_CXX_COMPILER={tool('g++')}")
    Path("project/data/spot").write_bytes(b"short")
    causes = {(): "spot has the wrong length", ("--data", "none"): "Can't read", ("--launches", "0"): "the number 0"}
    for words, cause in causes.items():
        done = run_project(*words)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.toolchain
def test_a_sycl_project_passes_alone_and_as_a_port():
    exported("cva", "sycl", f"-DCMAKE_CXX_COMPILER={tool('icpx')}")
    assert_passes()
    assert run_as_port().returncode == 0


@pytest.mark.toolchain
def test_a_hip_project_builds_and_finds_no_device(monkeypatch):
    monkeypatch.setenv("HIP_PLATFORM", "amd")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    exported("libor", "hip", f"-DCMAKE_CXX_COMPILER={tool('hipcc')}", "-DCMAKE_CXX_FLAGS=--offload-arch=gfx90a")
    done = run_project(target="all")
    assert (done.returncode, "hipError" in done.stderr) == (2, True), done.stderr


@pytest.mark.toolchain
def test_a_cuda_project_builds_where_there_is_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    exported("cva", "cuda", f"-DCMAKE_CUDA_COMPILER={nvcc()}", "-DCMAKE_CUDA_ARCHITECTURES=90")
    done = run_project(target="all")
    assert (done.returncode, "cudaError" in done.stderr) == (2, True), done.stderr


@pytest.mark.toolchain
@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_cuda_project_passes_alone_and_as_a_port(name):
    if not has_cuda_gpu():
        pytest.skip("no CUDA GPU")
    exported(name, "cuda", f"-DCMAKE_CUDA_COMPILER={nvcc()}")
    assert_passes()
    assert run_as_port().returncode == 0
