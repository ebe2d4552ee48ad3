import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.records.levels import levels, scatter
from made_up import CPU, GPU, inexact, row, saved, suite_rows, with_info
from support import cli, rows_of


def nights(*builds, folder="runs"):
    """A record for each list of cases, a day apart. They are saved newest first."""
    for day, cases in reversed(list(enumerate(builds))):
        fields = {"timestamp": f"2027-01-01T00:{day:02}:00Z", "run_id": f"{day:012}-{'0' * 10}"}
        saved(folder, *(dataclasses.replace(case, **fields, label=case.label or f"build {day}") for case in cases))
    return folder


def noisy(times, spread=0.004, seed=0):
    return (np.asarray(times) * np.exp(spread * np.random.default_rng(seed).standard_normal(len(times)))).tolist()


def track_of(times, device=GPU):
    (track,) = finbench.history(nights(*([row(1e-3 * time, device)] for time in times))).tracks
    return track


@pytest.mark.parametrize(
    ("times", "verdict", "drift", "changes"),
    [
        ([1] * 30, "same", 1, []),
        ([1] * 18 + [1.12] * 12, "slower", 1.12, [("build 18", "build 18")]),
        ([1] * 29 + [1.12], "slower", 1.12, [("build 29", "build 29")]),
        ([1] * 18 + [1.03] * 12, "same", 1.03, [("build 18", "build 18")]),
        ([1] * 18 + [0.8] * 12, "faster", 0.8, [("build 18", "build 18")]),
        ([1] * 10 + [1.5] + [1] * 10, "same", 1, []),
        ([1] * 10 + [0.5] + [1] * 10, "same", 1, []),
        ([1] * 10 + [1.2] * 5 + [1] * 10, "same", 1, [("build 10", "build 10"), ("build 15", "build 15")]),
        ([1.2] * 10 + [1] * 10 + [1.1] * 10, "slower", 1.1, [("build 10", "build 10"), ("build 20", "build 20")]),
        ([1, 1.2], "slower", 1.2, [("build 1", "build 1")]),
    ],
)
def test_steps_are_found_at_their_builds_and_a_blip_is_not_one(times, verdict, drift, changes):
    track = track_of(noisy(times))
    assert (track.verdict, track.drift.value) == (verdict, pytest.approx(drift, rel=0.012))
    assert [(change.first.name, change.last.name) for change in track.changes] == changes


def test_one_percent_a_night_fails_within_nine_nights_and_is_one_creep():
    times = noisy([1] * 10 + [1.01**night for night in range(1, 30)])
    assert finbench.history(nights(*([row(time)] for time in times[:19]), folder="early")).exit_code == 1
    track = track_of(times)
    (creep,) = track.changes
    assert (track.verdict, creep.ratio, creep.first is creep.last) == ("slower", pytest.approx(1.33, rel=0.02), False)


def test_a_creep_from_the_first_night_is_not_taken_for_noise():
    assert track_of(noisy(1.01 ** np.arange(30))).drift.value > 1.28


def test_a_noisy_cpu_is_unclear_and_not_slower():
    assert [track_of(noisy([1] * 30, 0.13), CPU).verdict] == ["unclear"]


def test_identical_runs_seldom_show_a_change():
    series = np.random.default_rng(0).standard_normal((500, 30))
    assert sum(len(levels(values, 1.18 * scatter(values))) > 1 for values in series) <= 3


@pytest.mark.slow
def test_a_change_lists_what_else_changed_and_the_score_has_a_track():
    def night(day):
        cases = suite_rows(lambda name: 1.5 if day >= 5 and name != "bonds" else 1)
        return [dataclasses.replace(case, driver="590" if day >= 5 else "580") for case in cases]

    result = cli("history", nights(*map(night, range(9))), "--out", "trend")
    assert (result.returncode, "16 slower, 1 same." in result.words) == (1, True)
    assert "At build 5, on Big GPU, CUDA: suite 3 score fp32 +46%;" in result.words
    assert "Also changed: driver: 580 -> 590." in result.words
    assert {path.name for path in Path("trend/figures").glob("*.png")} == {"history.png", "history-2.png"}
    score = json.loads(cli("history runs --format json").stdout)["tracks"][0]
    assert [run["value"] for run in score["runs"][4:6]] == pytest.approx([1000, 1000 / 1.5 ** (15 / 16)])
    assert cli("history runs --only bonds").returncode == cli("history runs --threshold 60%").returncode == 0

    assert cli("report runs --out report --only greeks").returncode == 0
    assert "over which 1 case changed by more than 5%" in Path("report/report.md").read_text("utf-8").partition("![")[0]


def test_a_case_that_stops_passing_is_broken():
    history = finbench.history(nights([row()], [row(status="error")], [row()], [row(), row(status="failed")]))
    assert ([track.verdict for track in history.tracks], history.exit_code) == (["broken"], 1)


def test_a_busy_machine_neither_makes_a_slowdown_nor_hides_an_earlier_one():
    busy = [with_info(row(2), busy=True)]
    assert finbench.history(nights(*[[row(1)]] * 9, busy, folder="a")).tracks[0].verdict == "unclear"
    assert finbench.history(nights(*[[row(1)]] * 9, [row(2)], busy, folder="b")).tracks[0].verdict == "slower"


@pytest.mark.parametrize(("threads", "tracks"), [([1, 8] * 4, 2), ([8] * 4 + [1] * 4, 1)])
def test_setups_that_take_turns_are_tracks_of_their_own_and_one_that_replaces_another_is_not(threads, tracks):
    history = finbench.history(nights(*([row(1 / count, CPU, fields={"threads": count})] for count in threads)))
    assert (len(history.tracks), history.exit_code) == (tracks, 2 - tracks)


def test_text_stays_text_in_each_format():
    nights([row(1, label="=1+1 <b>")], [row(2, label="@2 | x")])
    assert [each["label"] for each in rows_of(cli("history runs --format csv").stdout)] == ["'=1+1 <b>", "'@2 | x"]
    assert r"| \@2 \| x |" in cli("history runs --format markdown").stdout


@pytest.mark.parametrize(
    ("flags", "cause"), [("--threshold 5", "ambiguous"), ("--only greks", "matches no case"), ("--format x", "csv")]
)
def test_bad_arguments_are_refused(flags, cause):
    result = cli(f"history {nights([row()])} {flags}")
    assert (result.returncode, cause in result.words) == (2, True)


def verdicts(*builds):
    return [(*track.setup, track.verdict) for track in finbench.history(nights(*builds)).tracks]


def test_a_setup_that_never_passes_does_not_hide_the_others():
    def night(time):
        return [
            with_info(row(time), compiler_command="g++"),
            with_info(row(status="failed"), compiler_command="clang++"),
        ]

    assert verdicts(*map(night, [1] * 5 + [1.3])) == [("g++", "slower"), ("clang++", "not timed")]


def test_a_stable_driver_and_each_nights_new_one_are_two_tracks():
    builds = []
    for night in range(6):
        builds += [
            [row(2, fields={"driver": "580"})],
            [row(1.15 if night > 3 else 1, fields={"driver": f"600.{night}"})],
        ]
    assert verdicts(*builds) == [("driver 580", "same"), ("driver 600.5", "slower")]


def test_a_new_label_continues_a_track_after_two_have_taken_turns():
    builds = [[row(1, label=label)] for label in ["nightly", "rc"] * 3]
    assert ("2.0", "slower") in verdicts(*builds, [row(1.3, label="2.0")])


def test_a_driver_that_is_as_slow_as_one_that_was_undone_is_still_slower():
    drivers = "aaabaaacaaad"
    assert ("driver d", "slower") in verdicts(
        *([row(1 if each == "a" else 1.3, fields={"driver": each})] for each in drivers)
    )


def test_a_case_that_was_always_inexact_is_followed_by_its_times():
    assert verdicts([inexact(row(1))], [inexact(row(1.5))]) == [("slower",)]


def test_a_case_that_is_no_longer_run_is_named():
    result = cli("history", nights([row(), row(name="bonds")], [row(), row(name="bonds")], [row()]))
    assert "verdicts are old: bonds fp32 1k (last at build 1)." in result.words
