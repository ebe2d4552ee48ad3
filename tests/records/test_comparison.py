import dataclasses
import json

import numpy as np
import pytest
from scipy import stats

from finbench.errors import InputError
from finbench.records.comparison import compare, judge
from finbench.records.pooling import assumed_drift
from finbench.records.reading import read_record
from finbench.reporting.comparison_table import comparison_lines
from made_up import CPU, GPU, row, saved
from support import cli, gpu


def runs(*times, device=GPU):
    return [row(time, device) for time in times]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (runs(1.0), runs(1.0), "same"),
        (runs(1.0), runs(1.2), "slower"),
        (runs(1.0), runs(0.8), "faster"),
        (runs(1.0), runs(1.04), "unclear"),
        (runs(1.0, device=CPU), runs(1.2, device=CPU), "unclear"),
        (runs(1.0, device=CPU), runs(1.5, device=CPU), "slower"),
        (runs(1.0, 1.01, 0.99, device=CPU), runs(1.2, 1.21, 1.19, device=CPU), "slower"),
        (runs(1.0, 1.3, 0.8), runs(1.2, 1.5, 0.9), "unclear"),
        (runs(1.0, 1.0, 1.0), runs(2.0, 2.4, 3.2), "slower"),
        (runs(1.0), [row(status="failed")], "broken"),
        (runs(1.0), [row(status="skipped")], "broken"),
        (runs(1.0), [row(1.0), row(status="error")], "broken"),
        ([row(status="error")], runs(1.0), "fixed"),
        ([row(status="skipped")], [row(status="skipped")], "not timed"),
    ],
)
def test_verdicts(old, new, verdict):
    assert judge(old, new, 0.05).verdict == verdict


def test_the_interval_is_welchs_with_nothing_averaged_out():
    old, new = [1.0, 1.1, 0.95, 1.02], [1.3, 1.2, 1.4, 1.25]
    welch = stats.ttest_ind(np.log(new), np.log(old), equal_var=False).confidence_interval()
    middle, reach = (welch.high + welch.low) / 2, (welch.high - welch.low) / 2 * np.sqrt(4)
    assert judge(runs(*old, device=CPU), runs(*new, device=CPU), 0.05).interval == pytest.approx(
        np.exp([middle - reach, middle + reach])
    )


def test_cases_pair_on_their_own_device_first_and_across_devices_otherwise():
    other = gpu("cuda:0", "Other GPU", driver="2")
    result = compare([row(), row(device=CPU), row(size=5)], [row(device=CPU), row(device=other), row(size=6)], 0.05)
    assert [(pair.old[0].device_name, pair.new[0].device_name) for pair in result.pairs] == [
        ("Big GPU", "Other GPU"),
        ("Some CPU", "Some CPU"),
    ]
    assert list(result.pairs[0].differences()) == ["device: Big GPU -> Other GPU", "driver: 1 -> 2"]
    assert (result.only_old[0][0].size, result.only_new[0][0].size) == (5, 6)


def test_a_crash_in_one_repeat_is_a_regression_though_its_row_has_no_threads():
    (pair,) = compare([row(device=CPU)], [row(device=CPU, status="error"), row(device=CPU)], 0.05).pairs
    assert pair.verdict == "broken"


@pytest.mark.parametrize("column", ["label", "driver", "kernel_hash"])
def test_unlike_runs_on_one_side_are_never_pooled(column):
    with pytest.raises(InputError, match="OLD mixes runs"):
        compare([row(fields={column: "a"}), row(fields={column: "b"})], [row(fields={column: "c"})], 0.05)


def test_a_device_that_has_gone_is_not_paired_with_another():
    result = compare([row(), row(device=CPU)], [row(device=CPU)], 0.05)
    assert (len(result.pairs), result.only_old[0][0].device_id) == (1, "cuda:0")


@pytest.mark.parametrize(
    ("new", "flags", "code", "message"),
    [
        (row(1.0, fields={"kernel_hash": "b"}), "", 0, "kernel: a -> b"),
        (row(1.2), "", 1, "1.20 1.17-1.23 slower"),
        (row(1.2), "--threshold 25%", 0, "same"),
        (row(status="failed"), "", 1, "No longer passes"),
        (row(size=7), "", 2, "No case in old matches"),
        (row(1.2), "--threshold 5", 2, "ambiguous"),
    ],
)
def test_the_command_gates_a_release(new, flags, code, message):
    saved("old", row(1.0, fields={"kernel_hash": "a"}))
    saved("new", new)
    result = cli(f"compare old new {flags}")
    assert result.returncode == code
    assert message in result.words


def with_details(seconds, **details):
    case = row(seconds)
    return dataclasses.replace(case, details={**case.details, **details})


@pytest.mark.parametrize(
    ("details", "verdict", "assumed"),
    [
        ({}, "slower", "1% on Big GPU (a quiet discrete GPU)."),
        ({"integrated": True}, "unclear", "13% on Big GPU (integrated)"),
        ({"throttled": ["heat"]}, "unclear", "13% on Big GPU (throttled)"),
        ({"busy": True}, "unclear", "13% on Big GPU (on a busy machine)"),
        ({"shared": True}, "unclear", "13% on Big GPU (shared by ranks)"),
        ({"noisy": True}, "unclear", "13% on Big GPU (noisy)"),
        ({"timer": "wall clock"}, "unclear", "13% on Big GPU (timed by the wall clock)"),
        ({"per_rank": [{}, {"timer": "wall clock"}]}, "unclear", "13% on Big GPU (timed by the wall clock)"),
    ],
)
def test_the_small_drift_is_assumed_only_if_every_run_was_on_a_quiet_discrete_gpu(details, verdict, assumed):
    comparison = compare([row(1.0)], [row(1.2), with_details(1.21, **details)], 0.05)
    assert comparison.pairs[0].verdict == verdict
    assert assumed in " ".join(comparison_lines(comparison, 80))


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        ([{"id": "cuda:1", "integrated": True}, {"id": "cuda:0", "integrated": False}], (0.01, "a quiet discrete GPU")),
        ([{"id": "cuda:0", "integrated": True}], (0.13, "integrated")),
        ([], (0.13, "not known to be discrete")),
    ],
)
def test_an_older_record_says_in_its_devices_whether_a_gpu_is_integrated(devices, expected):
    path = saved("old", row())
    content = json.loads(path.read_text())
    content["benchmarks"][0]["extra_info"].pop("integrated", None)
    content["machine_info"]["devices"] = devices
    path.write_text(json.dumps(content))
    assert assumed_drift(read_record(path).cases) == expected
