from pathlib import Path

import pytest

import finbench
from finbench.counts import parse_counts
from finbench.hardware.host import usable_cores
from finbench.jobs.planning.plan import cases_for
from made_up import GPU
from support import cli, request_for, saved_details


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("16..128:x2", [16, 32, 64, 128]),
        ("1k..5k:X2", [1000, 2000, 4000, 5000]),
        ("2^4..2^8:x4", [16, 64, 256]),
        ("1..5:x1.3", [1, 2, 3, 4, 5]),
        ("3..400", [3, 30, 300, 400]),
        ("7..7:x2", [7]),
        ("99999999999..1e12", [99_999_999_999, 999_999_999_990, 10**12]),
    ],
)
def test_a_range_goes_up_by_its_factor_and_keeps_both_ends(text, counts):
    assert parse_counts(text, "size", 1, 10**12) == counts


def test_parameters_are_swept_by_a_factor_too():
    request = request_for("monte-carlo", params={"steps": "16..64:x2,100", "volatility": "0.1..0.9:x3"})
    swept = {(params["steps"], params["volatility"]) for _, params in request.workloads}
    assert swept == {(steps, volatility) for steps in (16, 32, 64, 100) for volatility in (0.1, 0.3, 0.9)}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"size": "1k..1M:x1"}, "a factor over 1"),
        ({"size": "1k..1M:2"}, "a factor over 1"),
        ({"size": "1k..1M:"}, "a factor over 1"),
        ({"size": "1..1e12:x1.000001"}, "over 1,000 values"),
        ({"size": "1M..1k:x2"}, "must rise"),
        ({"size": "1k:x2..1M"}, "a factor over 1"),
        ({"params": {"rate": "0..0.1:x2"}}, "must rise from above 0"),
        ({"params": {"steps": "1..1e7:x2"}}, "steps must be from 1"),
        ({"threads": "1..1e6:x2"}, "threads, on this machine,"),
        ({"build_options": "-DWORK_GROUP_SIZE=8"}, "can't set WORK_GROUP_SIZE"),
        ({"build_options": "-w -D FP64=1"}, "can't set FP64"),
        ({"build_options": "--define-macro=PAYOFF=1"}, "can't set PAYOFF"),
        ({"build_options": "-D'A"}, "closing quotation"),
        ({"build_options": "-w", "backend": "numba"}, "is for cuda, opencl, "),
    ],
    ids=str,
)
def test_a_bad_range_or_option_is_refused_by_name(settings, cause):
    with pytest.raises(finbench.InputError, match=cause):
        finbench.run("monte-carlo", **settings)


@pytest.mark.skipif(usable_cores() < 2, reason="one core")
def test_threads_are_swept_on_a_cpu_and_a_gpu_runs_once(pocl):
    result = cli("run black-scholes --platform cpu --backend numba,opencl --size 1k --threads 1,2")
    assert [(case["backend"], case["threads"]) for case in saved_details()] == [
        (backend, threads) for backend in ("numba", "opencl") for threads in (1, 2)
    ]
    assert "numba ×2 fp32" in result.words
    assert len(cases_for(request_for("greeks", threads=[1, 2]), [GPU])) == 1
    assert "one number of threads" in cli("tune greeks --threads 1,2").words


def test_build_options_reach_the_compiler_and_the_record_and_the_result_is_checked(text_device):
    def case_with(options):
        return finbench.run("black-scholes", device=text_device.id, size=100, build_options=options).cases[0]

    fine = case_with("-DUNUSED=1")
    assert (fine.status, "audit" in fine.details) == ("passed", True)
    assert ("-DUNUSED=1" in fine.details["build_options"], fine.details["compiler_settings"][-1]) == (
        True,
        "--build-options=-DUNUSED=1",
    )
    broken = case_with("-Dspot=strike")
    assert (broken.status, "did not compile" in broken.reason) == ("error", True)
    assert case_with("--no-such-option").status == "error"


def test_source_has_the_selected_devices_shape(text_device):
    Path("kernel").write_text(cli(f"source monte-carlo --device {text_device.id}").stdout)
    own, edited = (
        finbench.run("monte-carlo", device=text_device.id, size=100, kernel=file).cases[0] for file in (None, "kernel")
    )
    assert (edited.status, edited.details["launch_shape"]) == ("passed", own.details["launch_shape"])


@pytest.mark.parametrize(("flags", "cause"), [("", "Name a device"), ("--device numba", "has no kernel text")])
def test_source_needs_a_language_or_a_device_that_has_one(flags, cause):
    result = cli(f"source greeks {flags}")
    assert (result.returncode, cause in result.words) == (2, True)
