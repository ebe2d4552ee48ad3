import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from finbench.engine import memory
from finbench.engine.validation import widened
from finbench.jobs.case import Case
from finbench.jobs.export.answers import from_reference
from finbench.jobs.run.measure import measure
from finbench.reference import heston_calibration as model
from finbench.reference.quoted_surfaces import surfaces
from support import BENCHMARKS, TESTS, cli, edited, edited_case, launch, missing, problem, validate_chunk, verdict_of

NAME = "heston-calibration"
OUTPUTS = [column.name for column in BENCHMARKS[NAME].outputs]
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
# A timed run launches its kernel many times, which would take the simulator half a minute.
ONE_LAUNCH = """
import sys, finbench
from finbench.jobs.case import Case
from support import problem
device = next(each for each in finbench.devices() if each.type == "simulator")
case = Case(problem("heston-calibration", sys.argv[1], 1), device, edited_text=sys.stdin.read())
with case.executor().load(0, 1) as chunk:
    chunk.round_trip()
    print(chunk.verify().failure)
"""


def validated(device, precision, inputs):
    case = problem(NAME, precision, len(inputs["volatility"]))
    seen, outputs = launch(device, case, inputs)
    assert validate_chunk(case, 0, seen, outputs, "full").failure is None
    return outputs


def test_the_example_has_the_fit_that_quantlibs_prices_give(device, precision):
    case, inputs = problem(NAME, precision, 1), surfaces(0.2, 0.22, -0.6, 0.8)
    outputs, found = validated(device, precision, inputs), case.benchmark.reference(case, None, inputs)
    for name, value in zip(OUTPUTS, [0.04352, 1.0726, 0.07091, 0.4967, -0.6726, 0.00245987], strict=True):
        # A fit may stop anywhere within the spread, and the figures are rounded.
        allowed = found[f"{name}_spread"][0] + (5e-9 if name == "error" else 1e-4 * abs(value))
        assert abs(outputs[name][0] - value) < allowed < (0.003 if precision == "fp64" else 0.06) * abs(value)


def test_a_fit_may_end_on_a_bound(device, precision):
    outputs = validated(device, precision, surfaces([0.2, 0.6], [0.22, 0.9], [-0.6, -0.6], [0.05, 1]))
    assert (outputs["vol_of_vol"].tolist(), outputs["long_variance"][1]) == (pytest.approx([0.05, 2.5]), 1)


@pytest.mark.parametrize("size", [1, 17, 130])
def test_every_surface_passes(device, precision, size):
    verdict = verdict_of(device, problem(NAME, precision, size, seed=5))
    assert (verdict.checked, verdict.failure) == (size, None)


@pytest.mark.slow
@pytest.mark.parametrize(("threads", "precision"), [(32, "fp64"), (64, "fp32"), (256, "fp32")])
def test_the_other_sizes_of_a_gpus_work_group_pass(text_device, threads, precision):
    if precision not in text_device.precisions:
        pytest.skip(f"{text_device.name} has no {precision}")
    size = ("#define WORK_GROUP_SIZE 128", f"#define WORK_GROUP_SIZE {threads}")
    with edited_case(text_device, problem(NAME, precision, 5), size).executor().load(0, 5) as chunk:
        chunk.round_trip()
        assert (chunk.verify().failure, chunk.launch.shape.work_group_size) == (None, threads)


def simulate(precision, *replacements):
    """The failure of one launch under Oclgrind, and all that Oclgrind reported."""
    if not OCLGRIND.exists():
        missing("Oclgrind isn't installed")
    Path("vendors").mkdir()
    Path("vendors/oclgrind.icd").write_text(str(OCLGRIND))
    settings = {"OCL_ICD_VENDORS": "vendors", "OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1"}
    settings |= {"OCLGRIND_LOG": "report", "PYTHONPATH": os.pathsep.join([str(TESTS), os.getenv("PYTHONPATH", "")])}
    text, command = edited(NAME, "opencl", *replacements, precision=precision), [sys.executable, "-c", ONE_LAUNCH]
    failure = subprocess.check_output([*command, precision], input=text, text=True, env=os.environ | settings)
    return failure.strip(), Path("report").read_text()


@pytest.mark.toolchain
@pytest.mark.parametrize(("threads", "precision"), [(32, "fp64"), (64, "fp32"), (128, "fp64"), (256, "fp32")])
def test_no_size_of_work_group_races_or_strays(threads, precision):
    assert simulate(precision, ("#define WORK_GROUP_SIZE 128", f"#define WORK_GROUP_SIZE {threads}")) == ("None", "")


@pytest.mark.toolchain
def test_oclgrind_would_notice_a_missing_barrier():
    missing_barrier = ("sums);\n        local_barrier();\n        if", "sums);\n        if")
    assert "data race" in simulate("fp32", missing_barrier, ("MOST_ITERATIONS 50", "MOST_ITERATIONS 0"))[1]


@pytest.mark.slow
def test_a_case_passes_in_chunks(device, monkeypatch):
    monkeypatch.setattr(memory, "MOST_ITEMS", 64)
    cut = measure(Case(problem(NAME, size=150), device))
    assert (cut.reason, cut.info.chunks, cut.columns["checked"]) == (None, 3, 150)


@functools.cache
def fits(precision, early=0):
    """A case, its inputs, and the reference's outputs if each of its fits stops so many iterations early."""
    case = problem(NAME, precision, 40)
    inputs = widened({name: values.astype(case.real) for name, values in case.inputs(0, case.size).items()})
    quotes = model.quotes_of(inputs["moneyness"], inputs["volatility"], case.tables["quadrature"].astype(float))
    route = [model.fit(quotes, inputs["volatility"], most)[:2] for most in range(12)]
    epsilon = float(np.finfo(case.real).eps)
    is_done = np.array([model.step(best, sums, 0)[1] < model.least_promise(sums, epsilon) for best, sums in route])
    stops = np.maximum(is_done.argmax(axis=0) - early, 0)
    rows = [[*route[stop][0][n], np.sqrt(route[stop][1][n, 0, 0] / 72)] for n, stop in enumerate(stops)]
    return case, inputs, dict(zip(OUTPUTS, np.array(rows, case.real).T, strict=True))


def wrong_in(case, inputs, outputs):
    return validate_chunk(case, 0, inputs, outputs, "full").wrong


def test_every_fit_that_stops_two_iterations_early_fails_though_its_error_is_true(precision):
    assert [wrong_in(*fits(precision, early)) for early in (0, 2)] == [0, 40]


@pytest.mark.parametrize("name", OUTPUTS)
def test_any_output_that_is_a_little_off_fails(name, precision):
    case, inputs, outputs = fits(precision)
    factor = 1.05 if precision == "fp32" else 1 + 1e-9 if name == "error" else 1.0001
    assert wrong_in(case, inputs, {**outputs, name: outputs[name] * case.real(factor)}) == 40


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 0, 11])
def test_a_parameter_beyond_its_bounds_fails(value):
    case, inputs, outputs = fits("fp64")
    assert wrong_in(case, inputs, {**outputs, "reversion": np.full(40, value, float)}) == 40


def test_an_exported_projects_ranges_hold_the_right_fits_and_not_early_ones(precision):
    case, inputs, _ = fits(precision)
    ranges = from_reference(case, inputs).outputs

    def share_held(outputs):
        within = [(ranges[name][:, 0] <= outputs[name]) & (outputs[name] <= ranges[name][:, 1]) for name in OUTPUTS]
        return np.all(within, axis=0).mean()

    assert [share_held(fits(precision, early)[2]) for early in (0, 2)] == [1, 0]


@pytest.mark.parametrize("line", [f"price {NAME} quotes.csv", f"run {NAME} --input quotes.csv"])
def test_a_table_of_quotes_is_refused(line, tmp_path):
    (tmp_path / "quotes.csv").write_text("moneyness,volatility\n0,0.2\n")
    result = cli(line)
    assert (result.returncode, "can't take a table's rows" in result.words) == (2, True)
