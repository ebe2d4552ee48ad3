import pytest

import finbench
from support import BENCHMARKS, SMALL, launch, problem, validate_chunk


@pytest.mark.parametrize("dataset", ["market", "financebench"])
@pytest.mark.parametrize("name", [name for name, benchmark in BENCHMARKS.items() if benchmark.inputs])
@pytest.mark.slow
def test_both_datasets_pass_at_awkward_sizes(device, precision, name, dataset):
    for size in (1, 37, 503 if name == "heston-calibration" else 5003):
        case = problem(name, precision, size, seed=5, dataset=dataset, steps=33)
        verdict = validate_chunk(case, 0, *launch(device, case), "full")
        assert (verdict.checked, verdict.failure) == (size, None)


@pytest.mark.slow
def test_every_reference_can_be_timed_as_the_numpy_backend():
    run = finbench.run("all", backend="numpy", size=100, params=SMALL)
    assert [(case.benchmark, case.status) for case in run.cases] == [(name, "passed") for name in BENCHMARKS]
