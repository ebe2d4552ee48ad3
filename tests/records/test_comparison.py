import json

import numpy as np
import pytest
from scipy import stats

import finbench
from finbench.errors import InputError
from finbench.records.comparison import compare, judge
from finbench.records.pooling import assumed_drift
from finbench.records.reading import read_record
from finbench.reporting.comparison_table import comparison_lines
from made_up import CPU, GPU, SUITE_2_RECORDS, as_schema_1, row, saved, with_info
from support import cli, gpu, rows_of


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
    comparison = compare([row(1.0)], [row(1.2), with_info(row(1.21), **details)], 0.05)
    assert comparison.pairs[0].verdict == verdict
    assert assumed in " ".join(comparison_lines(comparison, 200))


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
    content = as_schema_1(path, "integrated")
    content["machine_info"]["devices"] = devices
    path.write_text(json.dumps(content))
    assert assumed_drift(read_record(path).cases) == expected


def test_small_slowdowns_that_are_each_unclear_show_in_the_overall_ratio():
    old, new = ([row(time, size=size) for size in range(1, 29)] for time in (1.0, 1.049))
    comparison = compare(old, new, 0.05)
    overall, text = comparison.overall["kernel"], " ".join(comparison_lines(comparison, 120))
    assert (overall.ratio, *overall.interval) == pytest.approx((1.049, 1.049 / 1.0281, 1.049 * 1.0281), rel=1e-4)
    assert ("28 unclear." in text, "4.9% slower" in text, comparison.exit_code) == (True, True, 0)


def test_a_large_ratio_is_in_words():
    text = " ".join(comparison_lines(compare([row(1640.0), row(1.0, size=5)], [row(1.0), row(3.0, size=5)], 0.05), 120))
    assert "1,640× faster  1,600-1,690×" in text
    assert "3.00× slower" in text


OTHER_RUNTIME = gpu("opencl:0:0", "Big GPU")


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ([row(device=CPU)], "missing"),
        ([row(device=OTHER_RUNTIME), row(device=CPU)], "missing"),
        ([row(), row(device=CPU), row(size=5, status="failed")], "failed"),
        ([row(1.04e-3), row(device=CPU)], "unclear"),
    ],
)
def test_each_reason_fails_only_when_it_is_asked_to(new, reason):
    # Three alike runs make the CPU's verdict `same`.
    saved("old", *[row(), row(device=CPU)] * 3)
    saved("new", *(case for case in new for _ in range(3 if case.device_type == "cpu" else 1)))
    failures = {
        each: finbench.compare("old", "new", fail_on=each).failures for each in ("missing", "failed", "unclear")
    }
    assert {each: found for each, found in failures.items() if found} == {reason: {reason: 1}}
    assert finbench.compare("old", "new").exit_code == 0


def test_the_gate_fails_when_every_case_has_vanished():
    saved("old", row())
    saved("new", row(size=5))
    result = cli("compare old new --fail-on missing,failed")
    assert (result.returncode, "Only in OLD" in result.words, "--fail-on: 1 missing" in result.words) == (1, True, True)


def test_each_metric_has_its_own_verdict():
    old, new = row(fields={"compile_s": 1.0}), row(transfers=9e-3, fields={"compile_s": 0.1})
    comparison = finbench.compare(
        *(finbench.Run("run", (case,)) for case in (old, new)), metric="kernel,end-to-end,compile"
    )
    assert [(pair.metric, pair.verdict, pair.ratio) for pair in comparison.pairs] == [
        ("kernel", "same", 1),
        ("end-to-end", "slower", pytest.approx(10)),
        ("compile", "faster", pytest.approx(0.1)),
    ]
    assert (comparison.exit_code, judge([old], [row()], 0.05, "compile").verdict) == (1, "not timed")


@pytest.mark.parametrize("settings", [{"metric": "wall"}, {"fail_on": ["missing", "slow"]}, {"threshold": 5}])
def test_a_bad_argument_is_an_input_error(settings):
    saved("old", row())
    with pytest.raises(InputError, match=r"Choose from|ambiguous"):
        finbench.compare("old", "old", **settings)


def test_every_format_has_the_verdicts_and_keeps_text_as_text():
    odd = gpu("cuda:0", "=1+1 <b>|x")
    saved("old", row(1.0, odd), row(device=odd, size=5))
    saved("new", row(1.2, odd, fields={"driver": "<b>"}))
    results = {form: cli(f"compare old new --format {form}") for form in ("json", "csv", "markdown")}
    assert [result.returncode for result in results.values()] == [1] * 3

    content = json.loads(results["json"].stdout)
    assert (content["failures"], content["overall"]["kernel"]["ratio"]) == ({"slower": 1}, pytest.approx(1.2))
    assert [(case["verdict"], case["old_s"], case["new_s"]) for case in content["cases"]] == [
        ("slower", 1, 1.2),
        ("only in OLD", 1e-3, None),
    ]
    first, second = rows_of(results["csv"].stdout)
    assert (first["old_device_name"], first["ratio"], second["verdict"]) == (f"'{odd.name}", "1.2", "only in OLD")
    assert "| 1.20 | 1.17-1.23 | slower |" in results["markdown"].stdout
    assert "<b>" not in results["markdown"].stdout


def test_what_could_explain_a_change_is_said_once_in_words():
    def side(folder, **details):
        cases = (row(name=name, fields={"driver": folder, "kernel_hash": folder + name}) for name in ("greeks", "repo"))
        saved(folder, *(with_info(case, **details) for case in cases))

    side("old", clocks_mhz={"core": 1980, "memory": 2619}, compiler_settings=[])
    side("new", clocks_mhz={"core": 1410, "memory": 2619}, compiler_settings=["--build-options=-w"], throttled=["heat"])
    words = cli("compare old new").words
    for part in (
        "In NEW: Clocks were throttled (heat) during 2 of 2 timed cases",
        "The core clock of Big GPU was 1,980 MHz in OLD, and 1,410 in NEW.",
        "compiled with no build options in OLD, and with -w in NEW.",
        "driver: old -> new; kernel, in 2 of 2 cases.",
    ):
        assert words.count(part) == 1, part
    assert "memory clock" not in words


@pytest.mark.parametrize(
    ("busy_side", "new_s", "verdict"),
    [("new", 3.19, "unclear"), ("old", 3.19, "unclear"), ("old", 1e-6, "unclear"), ("new", 1e-6, "faster")],
)
def test_a_busy_side_makes_unclear_what_other_work_could_explain(busy_side, new_s, verdict):
    sides = {"old": row(1e-3), "new": row(new_s)}
    sides[busy_side] = with_info(sides[busy_side], busy=True)
    comparison = compare([sides["old"]], [sides["new"]], 0.05)
    assert (comparison.pairs[0].verdict, comparison.exit_code) == (verdict, 0)
    text = " ".join(comparison_lines(comparison, 200))
    assert ("slower" in text, "but unclear, since a machine was busy" in text) == (False, True)


def test_a_side_with_two_backends_needs_only_and_says_so():
    cpu, h100 = (SUITE_2_RECORDS / f"{name}.json.gz" for name in ("sixteen-cores", "h100"))
    with pytest.raises(InputError, match=r"NEW ran the same cases in several ways.*`--only cuda`"):
        finbench.compare(cpu, h100)
    comparison = finbench.compare(cpu, h100, only="cuda,fp32")
    assert (len(comparison.pairs), 1 / comparison.overall["kernel"].ratio) == (13, pytest.approx(71, rel=0.02))
    assert "71× faster" in cli("compare", cpu, h100, "--only", "numba,cuda", "--only", "fp32").words
