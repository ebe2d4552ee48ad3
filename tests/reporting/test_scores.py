import dataclasses
import json
import re
import statistics

import pytest

import finbench
from finbench.benchmarks import BUILT_IN
from finbench.records import suite
from finbench.records.comparison import grouped
from finbench.records.reading import read_records
from finbench.reporting.score_table import score_lines, setup_title
from finbench.reporting.scores import reference_scores, scores_of
from finbench.reporting.series import named_rows
from finbench.spec.parameters import format_params
from made_up import CPU, GPU, SUITE_2_RECORDS, reference_runs, row, saved, suite_rows, with_info
from support import cli, saved_rows

SUITE = suite.newest_suite()


def scores(*cases):
    saved("runs", *cases)
    return [score for setup in scores_of(named_rows(read_records(["runs"]))) for score in setup]


def test_the_suite_is_the_16_built_in_benchmarks_at_their_defaults():
    """If this fails, scores would change their meaning: make a new suite, with the next number."""
    defaults = {each.name: (each.default_size, format_params(each.defaults).replace(";", " ")) for each in BUILT_IN}
    # The suite doesn't name this parameter, so that records from before it count too.
    added = dict.fromkeys(("bonds", "repo"), " final_period=compounded")
    fixed = {name: (case.size, case.params + added.get(name, "")) for name, case in SUITE.cases.items()}
    assert (SUITE.number, len(fixed), {name: defaults[name] for name in fixed}) == (3, 16, fixed)


@pytest.mark.parametrize("status", ["passed", "failed", "error", "skipped"])
def test_a_benchmark_outside_the_suite_leaves_the_score_as_it_is(status):
    (score,) = scores(row(9.0, status=status, fields={"benchmark": "newcomer"}), *suite_rows(lambda _: 2))
    assert (score.value, score.reason, list(score.ratios())) == (pytest.approx(500), None, list(SUITE.cases))
    assert "newcomer" not in "".join(score_lines([[score]], 120))


def test_a_benchmark_outside_the_suite_does_not_make_up_for_a_missing_one():
    others = [case for case in suite_rows() if case.benchmark != "cva"]
    (score,) = scores(*others, row(fields={"benchmark": "newcomer"}))
    assert (score.value, score.reason) == (None, "Not run: cva.")


SHIPPED_RUNS = grouped(suite.reference_records(), lambda record: re.sub(r"(-\d+)?\.json\.gz", "", record.path.name))


@pytest.mark.parametrize("name", SHIPPED_RUNS)
def test_each_shipped_run_holds_the_newest_suite_from_built_in_kernels(name):
    own, parts = suite.newest_suite("large" if name.endswith("-large") else "default"), SHIPPED_RUNS[name]
    cases = [case for part in parts for case in part.cases]
    assert [case.benchmark for case in cases if own.why_not_scored(case) or case.info.busy] == []
    assert sum(part.path.stat().st_size for part in parts) < 2**20
    for setup in scores_of(named_rows(parts)):
        ran = [score for score in setup if any(each.case.status != "skipped" for each in score.rows)]
        assert [(score.suite, score.reason) for score in ran] == [(own, None)] * max(len(ran), 1)


@pytest.mark.parametrize(
    ("record", "number", "energy"),
    [
        (suite.FOLDER / "h100.json.gz", 3, None),
        (suite.FOLDER / "h100-large.json.gz", 3, 1000),
        (SUITE_2_RECORDS / "h100.json.gz", 2, None),
    ],
)
def test_each_suites_reference_scores_1000(record, number, energy):
    keys = ("suite", "score", "end_to_end_score", "energy_score", "other_kernels")
    found = [[each[key] for key in keys] for each in finbench.score(record) if each["backend"] == "cuda"]
    assert found == [pytest.approx([number, 1000, 1000, energy, False])] * 2


def test_records_from_suite_2_keep_their_scores_and_have_an_end_to_end_one_too():
    cpu, _ = finbench.score(SUITE_2_RECORDS / "sixteen-cores.json.gz")
    assert (cpu["suite"], 1000 / cpu["score"], 1000 / cpu["end_to_end_score"]) == pytest.approx((2, 71, 14), rel=0.03)
    text = cli("score --from", SUITE_2_RECORDS / "h200.json.gz").words
    assert ("Suite 2, default class" in text, "fp32 score: 1,050" in text, "Suite 3" in text) == (True, True, False)


@pytest.mark.parametrize("status", ["failed", "error", "skipped"])
def test_a_device_that_does_not_pass_a_newer_benchmark_gets_no_score_from_suite_2(status):
    *cases, last = suite_rows()
    (score,) = scores(*cases, row(name=last.benchmark, size=last.size, status=status))
    assert (score.suite.number, score.value, last.benchmark in score.reason) == (3, None, True)


def test_a_device_without_fp64_keeps_its_suite_2_score_in_fp32():
    older = suite_rows()[:13]
    skipped = [row(name=case.benchmark, size=case.size, precision="fp64", status="skipped") for case in older]
    assert [(score.suite.number, bool(score.value)) for score in scores(*older, *skipped)] == [(2, True), (2, False)]


def test_a_score_with_nothing_to_stand_beside_is_not_ranked():
    alone, among = (cli("score --from", folder / "sixteen-cores.json.gz") for folder in (SUITE_2_RECORDS, suite.FOLDER))
    assert ["Among the reference results" in each.words for each in (alone, among)] == [False, True]
    assert "Ranked in fp32" in cli("score --from", SUITE_2_RECORDS).words


def test_a_flag_for_a_new_run_is_refused_with_records():
    with pytest.raises(TypeError, match="'backend' only for a new run"):
        finbench.score(SUITE_2_RECORDS, backend="cuda")


def test_the_end_to_end_score_counts_transfers_and_the_kernel_score_does_not():
    cases = [dataclasses.replace(case, end_to_end_s=4 * case.end_to_end_s) for case in suite_rows()]
    (found,) = finbench.score(saved("runs", *cases))
    assert (found["score"], found["end_to_end_score"]) == pytest.approx((1000, 250))
    assert (found["class"], found["portable"], found["energy_score"]) == ("default", False, None)
    assert "fp32 end-to-end score: 250" in cli("score --from runs").words


def test_a_score_is_the_geometric_mean_of_the_ratios():
    slowdowns = dict(zip(SUITE.cases, [2, 8, 0.5, *[4] * 13], strict=True))
    (score,) = scores(*suite_rows(slowdowns.get))
    assert score.value == pytest.approx(1000 / statistics.geometric_mean(slowdowns.values()))
    assert score.ratios()["monte-carlo"].value == pytest.approx(1 / 8)
    # One run on a quiet GPU is taken to drift by 1%, and all its cases together.
    assert score.rating().interval == pytest.approx((score.value / 1.0198, score.value * 1.0198), rel=1e-3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"benchmark": "other"}, "Not run: cva."),
        ({"status": "failed", "reason": "Wrong. Very."}, "Failed (Wrong): cva."),
        ({"status": "error", "reason": "It crashed.\nLog"}, "Ended in an error (It crashed): cva."),
        ({"size": 5000}, "Run only at another size or with other parameters: cva."),
        ({"settings": {"trades": "10"}}, "Run only at another size or with other parameters: cva."),
        ({"seed": 1}, "Run only with another seed: cva."),
        ({"kernel_source": "plugin"}, "Run only with a kernel that isn't built in: cva."),
    ],
)
def test_one_case_that_does_not_count_leaves_no_score_and_a_reason(change, reason):
    cases = [dataclasses.replace(case, **change) if case.benchmark == "cva" else case for case in suite_rows()]
    first, other = scores(*cases, *suite_rows(precision="fp64"))
    assert (first.value, first.reason, other.value) == (None, reason, pytest.approx(1000))


@pytest.mark.parametrize("setting", ["--build-options=-w", "PYOPENCL_BUILD_OPTIONS=-w", "POCL_EXTRA_BUILD_FLAGS=-w"])
def test_a_users_build_options_get_no_score(setting):
    cases = [with_info(case, compiler_settings=[setting]) for case in suite_rows()]
    assert [score.reason for score in scores(*cases)] == ["Run only with build options: the whole suite."]


def test_a_crash_in_one_repeat_counts_against_the_device_though_its_row_has_no_threads():
    fewer = [dataclasses.replace(case, threads=1) for case in suite_rows(device=CPU)]
    crash = row(device=CPU, name="bonds", size=10**6, status="error")
    assert [score.value for score in scores(*suite_rows(device=CPU), *fewer, crash)] == [None, None]


def test_devices_and_thread_counts_never_make_up_one_anothers_cases():
    cases = suite_rows(device=CPU)
    fewer = [dataclasses.replace(case, threads=1) for case in cases[6:]]
    assert [score.value for score in scores(*cases[:6], *fewer, *suite_rows()[6:])] == [None] * 3


def test_repeats_pool_and_of_two_builds_the_latest_counts_though_it_is_slower():
    def built(slowdown, kernel_hash, timestamp):
        return [
            dataclasses.replace(case, kernel_hash=kernel_hash, timestamp=timestamp)
            for case in suite_rows(lambda _: slowdown)
        ]

    (score,) = scores(*built(2, "b", "2"), *built(1, "a", "1"), *built(8, "b", "3"))
    assert score.value == pytest.approx(250)


def test_a_score_from_other_kernels_than_the_references_names_their_release():
    def name(label, version, kernel_hash=None):
        cases = [
            dataclasses.replace(
                case,
                finbench_version=version,
                kernel_hash=kernel_hash or reference_runs(case.benchmark, "fp32")[0].kernel_hash,
            )
            for case in suite_rows()
        ]
        (setup,) = scores_of(named_rows(read_records([saved(label, *cases)])))
        assert any(setup_title(setup) in line for line in score_lines([setup], 120) if " > " in line)
        return setup_title(setup)

    release = SUITE.reference.release
    assert name("same", "9.0.0") == "Big GPU, CUDA"
    assert name("later", "9.0.0", "abc") == "Big GPU, CUDA (kernels of finbench 9.0.0)"
    assert name("namesake", release, "abc") == f"Big GPU, CUDA (kernels of another build of finbench {release})"


def test_a_passed_case_that_was_never_checked_gets_no_score():
    *cases, last = suite_rows()
    saved("runs", *cases, dataclasses.replace(last, checked=0, error_ratio=1e6))
    result = cli("score --from runs")
    assert (result.returncode, "checked is 0" in result.words, result.stdout) == (2, True, "")


def test_the_command_gives_the_ratios_and_the_standing():
    saved("runs", *suite_rows(lambda _: 0.01), *suite_rows(precision="fp64")[1:])
    result = cli("score --from runs")
    assert result.returncode == 0
    for part in (
        "fp32 score: 100,000 ±2.0%",
        "fp64 score: none. Not run: black-scholes.",
        "end-to-end 100,000 ±2.0% 100,000 ±26% > Big GPU, CUDA",
    ):
        assert part in result.words
    assert "1,000 ±1.5% 1,000 ±14% NVIDIA H100 80GB HBM3, CUDA" in result.words

    found = json.loads(cli("score --from runs --json").stdout)
    assert [[each[key] for key in ("suite", "device_name", "backend", "precision", "score")] for each in found] == [
        [3, GPU.name, "cuda", "fp32", pytest.approx(100_000)],
        [3, GPU.name, "cuda", "fp64", None],
    ]
    assert cli("score --from runs --precision fp64").returncode == 2


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("runs", 2, "finbench score --from"),
        ("--from", 2, "finbench score --from"),
        ("--from runs --platform amd", 2, "--platform is for a new run"),
        ("--backend numpy --precision fp32", 3, "has no fp32"),
        ("--class huge", 2, "default"),
        ("--device nothing", 3, "nothing"),
    ],
)
def test_what_cannot_be_scored_is_refused(flags, code, cause):
    result = cli(f"score {flags}")
    assert (result.returncode, cause in result.words) == (code, True)


def test_a_run_that_does_not_pass_is_saved_and_has_no_score():
    result = cli("score --backend numba --precision fp32 --timeout 0.001 --json")
    (found,) = json.loads(result.stdout)
    assert (result.returncode, found["score"], "Ended in an error" in found["reason"]) == (4, None, True)
    assert [(each["benchmark"], int(each["size"])) for each in saved_rows()] == [
        (name, case.size) for name, case in SUITE.cases.items()
    ]


def test_a_score_says_so_if_its_trips_download_less_than_the_references_did():
    sampled = [
        with_info(dataclasses.replace(case, estimate=1.0), end_to_end_samples_s=[case.end_to_end_s])
        for case in suite_rows()
    ]
    assert setup_title(scores(*sampled[:13])).endswith("less to download than the reference)")
    assert not any("download" in setup_title(setup) for setup in reference_scores())
    warnings = finbench.compare(SUITE_2_RECORDS / "h100.json.gz", "runs", metric="end-to-end", only="cuda").warnings
    assert any("every path's outputs, for monte-carlo" in warning for warning in warnings)
