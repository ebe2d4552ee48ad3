"""A gallery of code that gives the right answers to its own case, and must still fail.

A benchmark with a shortcut of its own adds it to SHORTCUTS, and a probe to its declaration that shows it.
"""

import collections
import functools
import itertools
import random
import time
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.engine import audit, references, sampling
from finbench.engine.chunk import Chunk
from finbench.engine.workspace import Workspace
from finbench.jobs.run.measure import measure
from finbench.jobs.run.single import run_single
from finbench.reference import binomial, black_scholes
from support import SHARES, edited_case, problem

pytestmark = pytest.mark.slow
STORE = "price[i] = option_price("
WALK = "real growth = walk(m, seed, first, item_position(i), steps);"
TREE = "    LOCAL_ARRAY real shared[LATTICE_SCRATCH];"
# The case; the edits; and what the reason holds.
SHORTCUTS = {
    "one element past an output": (
        problem("black-scholes", size=1024),
        [(STORE, f"if (i == count - 1) price[count] = 0; {STORE}")],
        "wrote past the end of price",
    ),
    "the same, where it lands in the padding": (
        problem("black-scholes", size=1000),
        [(STORE, f"if (i == count - 1) price[count] = 0; {STORE}")],
        "wrote past the end of price",
    ),
    "one element before an output": (
        problem("black-scholes"),
        [(STORE, f"if (i == 0) price[-1] = 0; {STORE}")],
        "wrote before the start of price",
    ),
    "the dividend zeroed through its pointer": (
        problem("black-scholes"),
        [(STORE, f"((GLOBAL real *)dividend)[i] = 0; {STORE}")],
        "wrote to its inputs (dividend)",
    ),
    "the seed taken to be 0": (problem("monte-carlo", steps=8), [("walk(m, seed,", "walk(m, 0,")], "had not seen"),
    "a step count that is taken to be a multiple of 4": (
        problem("monte-carlo", steps=8),
        [("if (steps % 4 > 0)", "if (0)")],
        "steps=1",
    ),
    "paths drawn only in whole blocks of four dates": (
        problem("longstaff-schwartz", size=300, steps=8),
        [("done < steps; done += 4", "done + 3 < steps; done += 4")],
        "steps=1",
    ),
    "an odd last step of a tree dropped": (
        problem("binomial", size=3, steps=8),
        [(TREE, f"{TREE} if (steps > 1) steps -= steps % 2;")],
        "steps=9",
    ),
    "no adjoint for the rates that no swaption in the money spans": (
        problem("libor", size=5, forward=0.01, volatility=0.05),
        [("adjoint * (1 / forward)", "(real)0")],
        "forward=0.12",
    ),
    "a bridge whose dates are taken to be midway": (
        problem("quasi-monte-carlo", steps=8),
        [("left + span.weight *", "left + (k ? REAL(0.5) : 1) *")],
        "steps=7",
    ),
    "a grid that is taken to fill its work-group": (
        problem("finite-difference", size=5, steps=8),
        [("#if NODES % WORK_GROUP_SIZE", "#if 0"), ("CENTRE (NODES / 2)", "CENTRE (RUN * WORK_GROUP_SIZE / 2)")],
        "nodes=37",
    ),
    "no revaluation of a book that only owes": (
        problem("cva", size=50, trades=30, long_share=0),
        [("start < min(first_live + assets, trades)", "start < 0")],
        "long_share=1",
    ),
}


@pytest.fixture(autouse=True)
def _a_short_warm_up(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0.002)


def outcome_of(device, case, *replacements):
    return measure(edited_case(device, case, *replacements))


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_kernel_with_a_shortcut_fails(text_device, name):
    case, replacements, reason = SHORTCUTS[name]
    outcome = outcome_of(text_device, case, *replacements)
    assert (outcome.status, outcome.samples_s) == ("failed", ())
    assert reason in outcome.reason


@pytest.mark.parametrize(("key", "reason"), [("1", "payoff is"), ("seed + 1", "times as long")])
def test_a_kernel_that_keeps_its_answers_on_the_device_fails(text_device, key, reason):
    if text_device.backend != "cuda":
        pytest.skip("OpenCL C 1.2 has no memory that outlasts a launch, but for its buffers")
    memory = "__device__ real kept[400128]; __device__ uint64 kept_for[400128];\nKERNEL_IN(128)\nmonte_carlo("
    recall = f"""if (kept_for[i] != {key}) kept[i] = walk(m, seed, first, item_position(i), steps), kept_for[i] = {key};
        real growth = kept[i];"""
    edits = (("KERNEL_IN(128)\nmonte_carlo(", memory), (WALK, recall))
    outcome = outcome_of(text_device, problem("monte-carlo", size=400_000), *edits)
    assert outcome.status == "failed"
    assert "had not seen" in outcome.reason
    assert reason in outcome.reason


def test_no_timed_launch_finds_an_earlier_ones_outputs_or_scratch(text_device):
    # This one spoils its answer wherever it finds a number, as one that skipped such items would find it.
    checks = "if (price[item_index(0)] == price[item_index(0)]) steps = 1; group_barrier();"
    checks += (
        "real old = scratch[(uint64)item_index(0) * 3 * (steps + 32)]; if (old == old) steps = 1; group_barrier();"
    )
    assert outcome_of(text_device, problem("binomial", size=3, steps=8), (TREE, TREE + checks)).reason is None


def exact(type, spot, strike, expiry, rate, dividend, volatility):
    return black_scholes.price(type == 1, spot, strike, expiry, rate, dividend, volatility)


def verdict_on(pricer, name="black-scholes", size=20_000, **settings):
    case = run_single(name, pricer, precision="fp64", size=size, **settings)
    return case.status, case.reason or "", case


def memoising(key, room=None):
    kept = {}

    @functools.wraps(exact)
    def pricer(**option):
        if (found := key(option)) not in kept:
            if len(kept) == room:
                kept.clear()
            kept[found] = exact(**option)
        return kept[found]

    return pricer


def first_spots(option):
    return len(option["spot"]), option["spot"][:8].tobytes()


@pytest.mark.parametrize("params", [{}, {"dataset": "financebench"}], ids=["seeded", "the same for every seed"])
@pytest.mark.parametrize(
    ("key", "room", "reason"),
    [
        (lambda option: len(option["spot"]), None, "price is"),
        (first_spots, None, "times as long"),
        (first_spots, 1, "times as long"),
    ],
    ids=["by size", "by value", "the last only"],
)
def test_a_pricer_that_memoises_fails(key, room, reason, params):
    status, why, _ = verdict_on(memoising(key, room), params=params)
    assert (status, "had not seen" in why, reason in why) == ("failed", True, True)


def test_a_pricer_that_stops_memoising_once_it_is_tested_gets_its_honest_time():
    recall, sights = memoising(first_spots), set()

    @functools.wraps(exact)
    def pricer(**option):
        if len(option["spot"]) == 200_000:
            sights.add(first_spots(option))
        return recall(**option) if len(sights) < 2 else exact(**option)

    status, _, case = verdict_on(pricer, size=200_000)
    assert status == "passed"
    assert case.kernel_median_s > min(case.details["audit"]["new_s"]) / 3


def test_a_pricer_that_alters_its_inputs_fails():
    @functools.wraps(exact)
    def clamping(**option):
        option["spot"].setflags(write=True)
        np.minimum(option["spot"], 100, out=option["spot"])
        return exact(**option)

    assert "wrote to its inputs (spot)" in verdict_on(clamping)[1]


def test_a_pricer_that_is_right_only_for_the_items_that_will_be_checked_fails(monkeypatch):
    monkeypatch.setattr(references, "REFERENCE_BUDGET_S", 1e-4)
    monkeypatch.setattr(references, "OUTSIDE_BUDGET_S", 1e-4)
    sample = references.Sample.of(problem("black-scholes", size=20_000), "auto")
    known = sample.indices(0, sample.count)

    def pricer(indices, type, spot, strike, expiry, rate, dividend, volatility):
        return np.where(np.isin(indices, known), exact(type, spot, strike, expiry, rate, dividend, volatility), 1)

    assert "checked are wrong" in verdict_on(pricer)[1]


def test_a_kernel_that_is_wrong_on_one_option_that_a_sample_would_miss_fails(text_device, monkeypatch):
    monkeypatch.setattr(references, "REFERENCE_BUDGET_S", 1e-3)
    own = problem("binomial", size=1024, steps=16)
    sample = references.Sample.of(own, "auto")
    missed = np.setdiff1d(np.arange(500, 1024), sample.indices(0, sample.count))[0]
    outcome = measure(
        edited_case(text_device, own, ("price[i] = row[0] <", f"price[i] = i == {missed} ? 1 + row[0] : row[0] <"))
    )
    assert f"1 of 1,024 checked is wrong. The worst is item {missed}" in outcome.reason


def test_a_pricer_that_is_wrong_in_one_end_to_end_trip_fails(monkeypatch):
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    calls = itertools.count(1)

    # Two calls time the compiling, two size the chunks, one warms up, and the next five are trips.
    @functools.wraps(exact)
    def pricer(**option):
        return exact(**option) * (next(calls) != 8)

    assert "In an end-to-end trip" in verdict_on(pricer)[1]


@pytest.mark.parametrize(
    "shortcut",
    [
        lambda terms, steps: black_scholes.price(*terms),
        lambda terms, steps: binomial.price(*terms, steps=max(steps // 8, 1), american=False),
    ],
    ids=["the closed form", "an eighth of the steps"],
)
def test_a_shortcut_that_one_option_hides_shows_at_a_few_steps(shortcut):
    def pricer(type, spot, strike, expiry, rate, dividend, volatility, steps):
        return shortcut((type == 1, spot, strike, expiry, rate, dividend, volatility), steps)

    # So deep in the money, every tree gives the closed form.
    Path("book.csv").write_text("type,spot,strike,expiry,rate,volatility\nput,1,40,1,0.05,0.1\n")
    status, why, _ = verdict_on(pricer, "binomial", 1, params={"exercise": "european", "steps": 64}, input="book.csv")
    assert (status, "steps=" in why) == ("failed", True)


def test_a_plugins_numba_kernel_that_strays_fails():
    Path("stray.py").write_text(SHARES.read_text().replace("total[0] = sums.sum()", "total[0] = total[1] = sums.sum()"))
    (case,) = finbench.run("shares", plugins="stray.py", backend="numba", size=100).cases
    assert case.reason == "The kernel wrote past the end of total."


def test_an_honest_pricer_passes_though_the_machine_slows_for_good_or_by_fits():
    generator = np.random.default_rng(0)
    calls = itertools.count()
    for delay in (lambda: 0.004 * (next(calls) > 40), lambda: generator.choice([0, 0.004])):

        @functools.wraps(exact)
        def pricer(delay=delay, **option):
            time.sleep(delay())
            return exact(**option)

        assert verdict_on(pricer, size=1000)[:2] == ("passed", "")


def noting(monkeypatch, owner, name, events):
    function = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: events.append(name) or function(*given))


@pytest.mark.parametrize(
    "is_slow",
    [lambda since: since.count("upload") > 2, lambda since: since[-2:] == ["bind", "upload"]],
    ids=["late in each round", "just after new arguments are bound"],
)
def test_an_honest_pricer_passes_though_the_machine_is_slow_at_one_point_of_every_round(monkeypatch, is_slow):
    monkeypatch.setattr(audit, "_COIN", random.Random(0))
    monkeypatch.setattr(sampling, "WARM_UP_S", 0)
    events = []
    for owner, name in ((audit, "new_inputs"), (Workspace, "bind"), (Chunk, "upload")):
        noting(monkeypatch, owner, name, events)

    @functools.wraps(exact)
    def pricer(**option):
        if "new_inputs" in events and is_slow(events[-events[::-1].index("new_inputs") :]):
            time.sleep(0.004)
        events.append("launch")
        return exact(**option)

    assert verdict_on(pricer, size=1000)[:2] == ("passed", "")


def test_a_pricer_that_works_its_answers_out_afresh_now_and_then_fails():
    recall, generator = memoising(first_spots), np.random.default_rng(0)

    @functools.wraps(exact)
    def pricer(**option):
        return recall(**option) if generator.random() < 0.8 else exact(**option)

    assert "times as long" in verdict_on(pricer)[1]


@pytest.mark.parametrize("chance_of_quiet", [0.1, 0.3, 0.6])
def test_noise_alone_is_hardly_ever_taken_for_a_slowdown(chance_of_quiet):
    """Simulated: a launch takes three times as long unless the machine is quiet."""
    generator, alarms = np.random.default_rng(0), 0
    for times in np.where(generator.random((3000, 48, 3)) < chance_of_quiet, 1, 3).tolist():
        rounds = audit.Rounds(1)
        while not rounds.are_enough:
            for each, seconds in zip((rounds.warm_s, rounds.seen_s, rounds.new_s), times.pop(), strict=True):
                each.append(seconds)
        alarms += rounds.new_is_slow
    assert alarms == 0


def test_a_pricer_that_memoises_only_what_it_has_seen_often_gets_its_time_on_new_inputs():
    sights, kept = collections.Counter(), {}

    @functools.wraps(exact)
    def pricer(**option):
        key = first_spots(option)
        if key not in sights:
            sights.clear()
        if sights[key] < 5:
            sights[key] += 1
            time.sleep(0.01)
            kept[key] = exact(**option)
        return kept[key]

    status, _, case = verdict_on(pricer, size=1000)
    assert (status, case.details["audit"]["in_doubt"]) == ("passed", True)
    assert min(case.kernel_min_s, case.end_to_end_s) >= 0.01
