import numpy as np
import pytest

from finbench.counts import format_count, parse_count
from finbench.errors import InputError
from support import ROOT, request_for


@pytest.mark.parametrize(
    ("written", "sizes"),
    [
        ("5000000,5_000_000,5M,5m,5e6", [5_000_000]),
        ("400k, 1.5K", [400_000, 1500]),
        ("2^20", [2**20]),
        ("1k..100M", [10**power for power in range(3, 9)]),
        ("2k..50k", [2000, 20_000, 50_000]),
        ([1e6, 7, "1k"], [10**6, 7, 1000]),
        (np.array([3, 4]), [3, 4]),
    ],
)
def test_sizes(written, sizes):
    assert request_for("black-scholes", size=written).sizes == sizes


@pytest.mark.parametrize("number", [1, 999, 1000, 1500, 2**20, 2_500_000, 10**12, 4_300_000_000])
def test_a_shown_size_reads_back(number):
    assert parse_count(format_count(number), "size", 1, 10**12) == number


def test_names_match_in_any_case_with_either_joiner():
    request = request_for(["Monte_Carlo", "ALL"], precision="FP64", backend="NumPy", params={"TYPE": "Call"})
    assert [(benchmark.name, params.get("type")) for benchmark, params in request.workloads][:2] == [
        ("monte-carlo", "call"),
        ("black-scholes", None),
    ]
    assert (request.precisions, request.selectors[0].backend) == (["fp64"], "numpy")


def test_parameters_multiply_and_reach_only_the_benchmarks_that_have_them():
    request = request_for("black-scholes,monte-carlo", params={"steps": "1,2", "spot": [10, 20]})
    assert [(params.get("spot"), params.get("steps")) for _, params in request.workloads] == [
        (None, None),
        *((spot, steps) for spot in (10, 20) for steps in (1, 2)),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"benchmarks": "black-sholes"}, "Did you mean black-scholes"),
        ({"benchmarks": []}, "empty"),
        ({"backend": "cude"}, "Did you mean cuda"),
        ({"precision": "double"}, "Choose from: fp32, fp64"),
        ({"size": "0"}, "from 1 to"),
        ({"size": -5}, "from 1 to"),
        ({"size": "1.5"}, "whole number"),
        ({"size": "5,000,000"}, "comma separates"),
        ({"size": "1k,"}, "empty"),
        ({"size": "1M..1k"}, "must rise"),
        ({"size": "2T"}, "1,000,000,000,000"),
        ({"size": "9999^999"}, "from 1 to"),
        ({"size": "1e999999999"}, "whole number"),
        ({"size": float("nan")}, "whole number"),
        ({"size": True}, "whole number"),
        ({"size": range(1, 10**9)}, "limit is 10,000"),
        ({"seed": 2**64}, "seed must be from 0"),
        ({"threads": 0}, "threads"),
        ({"threads": 10**6}, "threads"),
        ({"validate": "none"}, "auto, full"),
        ({"platform": " "}, "must be a name"),
        ({"params": {"step": 5}}, "Did you mean steps"),
        ({"params": {"dataset": "market"}}, "Unknown monte-carlo parameter"),
        ({"params": {"steps": 0}}, "from 1 to 1,000,000"),
        ({"params": {"steps": "2M"}}, "from 1 to 1,000,000"),
        ({"params": {"steps": 1, "STEPS": 2}}, "set twice"),
        ({"params": {"spot": 0}}, "spot must be from"),
        ({"params": {"volatility": 20}}, "0.2 is 20%"),
        ({"params": {"volatility": "nan"}}, "volatility must be from"),
        ({"params": {"rate": "5%"}}, "0.05 is 5%"),
        ({"params": {"rate": "0,05"}}, "comma separates"),
        ({"params": {"rate": -0.5, "expiry": 30}}, "could overflow"),
        ({"params": dict.fromkeys(("spot", "strike", "expiry", "steps"), range(1, 100))}, "limit is 10,000"),
        ({"params": "steps=5"}, "must map"),
        ({"output": "out.csv", "size": "1,2"}, "one case"),
        ({"output": "out.pdf"}, ".csv, .tsv, .parquet"),
        ({"label": "x" * 1001}, "limit is 1,000"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        request_for(**{"benchmarks": "monte-carlo", **arguments})


def test_a_books_prices_are_not_written_from_a_grid_that_nobody_chose():
    files = {"input": ROOT / "examples/options.csv", "output": "out.csv"}
    with pytest.raises(InputError, match="finbench price binomial"):
        request_for("binomial", **files)
    assert request_for("binomial", params={"steps": 2048}, **files).book
