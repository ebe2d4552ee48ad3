import pytest

from support import BENCHMARKS, launch, problem, validate_chunk


@pytest.mark.parametrize("dataset", ["market", "financebench"])
@pytest.mark.parametrize("name", [name for name, benchmark in BENCHMARKS.items() if benchmark.inputs])
def test_both_datasets_pass_at_awkward_sizes(device, precision, name, dataset):
    for size in (1, 37, 5003):
        case = problem(name, precision, size, seed=5, dataset=dataset, steps=33)
        verdict = validate_chunk(case, 0, *launch(device, case), "full")
        assert (verdict.checked, verdict.failure) == (size, None)
