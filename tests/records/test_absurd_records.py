"""Whatever one field of a record holds, `report` and `compare` work, or refuse the file and name the field."""

import copy
import dataclasses
import functools
import json
import math
import operator
import random
from pathlib import Path

import pytest

from finbench.errors import InputError
from finbench.records.comparison import compare
from finbench.records.pooling import METRICS
from finbench.records.reading import read_record, read_records
from finbench.reporting.caveats import comparison_caveats
from finbench.reporting.comparison_formats import FORMATS
from finbench.reporting.comparison_table import comparison_lines
from finbench.reporting.report import sections, write_report
from finbench.reporting.study import make_study
from made_up import CPU, row, saved, undrawn, with_info
from support import TESTS, cli

(RELEASED,) = (TESTS / "released/records").glob("*.json")
CHECK = {"name": "mean against the closed form", "value": 8.0, "expected": 8.1, "tolerance": 0.5}
MISSING = object()
NUMBERS = [1e308, -1e308, 1e-320, 1e30, 1e-30, 0, -1, 2**63 - 1, 2**64, 10**400, math.nan, math.inf, "nan", "-inf"]
ABSURD = [*NUMBERS, None, MISSING, True, "", "\ud800\0\n" * 99, [], [None], [[1]], {}, {"value": []}]


def full_record():
    """A released record's Monte Carlo cases, with copies that give every kind of figure, and one that failed."""
    content = json.loads(RELEASED.read_text(encoding="utf-8"))
    first, baseline = content["benchmarks"][:2]
    first["stats"]["data"] = baseline["stats"]["data"] = [1e-9, 1.0]
    first["extra_info"] |= {
        "limits": {"copy_bytes_s": 1e10, "fp32_flop_s": 1e11},
        "estimates": {"price": {"value": 8.1, "standard_error": 0.1}},
        "estimate_checks": {"made": [CHECK]},
        "compiler_settings": ["A=1"],
        **{"clocks_mhz": {"core": 1000}, "flops_per_item": 9.0, "bytes_per_item": 4.0, "kernel_file": "a.cl"},
        **{"busy": False, "integrated": False, "default_params": "steps=250", "implementation": "default"},
    }
    mpi = {"ranks": 2, "scaling": "strong", "wall_s": 0.1, "shared": True}
    mpi["per_rank"] = [{"device_name": first["extra_info"]["device_name"], "timer": "device events"}] * 2
    failure = {"status": "failed", "reason": "Wrong.", "input": {"name": "book.csv"}}
    changes = (mpi, {"size": 2000}, {"precision": "fp64"}, failure)
    *others, failed = ({"extra_info": first["extra_info"] | change} for change in changes)
    content |= {"benchmarks": [first, baseline, *others], "untimed": [failed]}
    content["machine_info"] |= {"planned_cases": 6, "cut_short": False}
    return json.loads(json.dumps(content))


def places(value, place=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*place, key)
        yield from places(item, (*place, key))


def with_value(content, place, value):
    content = copy.deepcopy(content)
    parent = functools.reduce(operator.getitem, place[:-1], content)
    if value is MISSING:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return content


def written(content, name="odd.json"):
    Path(name).write_text(json.dumps(content), encoding="utf-8")
    return Path(name)


def outcome(sound, content, place, value):
    """Whether it worked or was refused. For a refusal that is vague, its message."""
    try:
        record = read_record(written(with_value(content, place, value)))
    except InputError as error:
        field = next(key for key in reversed(place) if isinstance(key, str))
        return "refused" if "odd.json" in str(error) and field in str(error) else str(error)
    write_report(make_study([record]), Path("out"))
    for old, new in ((sound, record), (record, sound)):
        comparison = compare(old.cases, new.cases, 0.05, list(METRICS))
        list(comparison_lines(comparison, 80))
        list(comparison_caveats(comparison, [old], [new]))
        assert all(write(comparison) for write in FORMATS.values())
    return "worked"


@pytest.mark.parametrize("schema", [1, 2])
def test_a_record_with_any_one_absurd_field_works_or_is_refused_by_name(monkeypatch, schema):
    undrawn(monkeypatch)
    content, chance = full_record(), random.Random(0)
    sound = read_record(written(content, "sound.json"))
    if schema == 2:
        cases = (dataclasses.replace(case, schema_version=2) for case in sound.cases)
        content = json.loads(saved("runs", *cases).read_text(encoding="utf-8"))
    trials = [(place, chance.choice(ABSURD)) for place in chance.sample(list(places(content)), 40)]
    assert {outcome(sound, content, *trial) for trial in trials} == {"worked", "refused"}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("kernel_ci_high_s", 1e308, r"kernel_ci_high_s is 1e\+308"),
        ("wall_s", 1e-320, "wall_s is 1e-320"),
        ("upload_s", -1, "upload_s is -1"),
        ("end_to_end_s", math.nan, "end_to_end_s is nan"),
        ("ranks", 10**400, "ranks is inf"),
        ("ranks", 2**64, "ranks is 18446744073709551616"),
        ("kernel_ci_low_s", 99.0, "outside its interval: kernel_ci_low_s 99.0"),
        ("checked", 0, "checked is 0, and must be from 1 to 1000 in a case that passed"),
        ("checked", 1001, "checked is 1001"),
        ("checked", None, "checked is missing"),
        ("error_ratio", 1e6, "error_ratio is 1000000.0, and must be from 0 to 1 in a case that passed"),
        ("error_ratio", "inf", "error_ratio is inf, and must be from 0 to 1"),
        ("per_rank", [3], r"per_rank\[0\] is 3"),
        ("per_rank", ["\ud800"], r"per_rank\[0\] is '.*ud800'"),
        ("limits", {"copy_bytes_s": math.inf}, "limits.copy_bytes_s is inf"),
        ("estimates", {"price": {"value": []}}, r"estimates.price.value is \[\]"),
        ("estimates", {"a": {"value": 1}, "b": {"value": "x"}, "c": {"value": 3}}, "estimates.b.value is 'x'"),
        ("launch_shape", {"vector_width": -1}, "launch_shape.vector_width is -1"),
        ("seed", 2**64, "seed is 18446744073709551616"),
        ("estimate_checks", {"made": [{"expected": "x"}]}, r"made\[0\].expected is 'x'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_says_which_case_and_field(field, value, message):
    path = written(with_value(full_record(), ("benchmarks", 2, "extra_info", field), value))
    with pytest.raises(InputError, match=rf"odd\.json.*benchmarks\[2\].*{message}"):
        read_record(path)


def test_a_median_that_its_samples_do_not_give_is_refused():
    path = written(with_value(full_record(), ("benchmarks", 0, "stats", "data"), [0.5, 1.0]))
    with pytest.raises(InputError, match="isn't the median of its samples"):
        read_record(path)


@pytest.mark.parametrize("line", ["report odd.json --out out", "compare odd.json odd.json"])
def test_the_commands_exit_with_2(line):
    written(with_value(full_record(), ("benchmarks", 0, "stats", "data", 1), "soon"))
    result = cli(line)
    assert result.returncode == 2
    assert "odd.json is a damaged record: benchmarks[0].stats.data[1] is 'soon'" in result.words


def picture_names():
    return [picture.name for section in sections(make_study(read_records(["runs"]))) for picture in section.pictures]


def test_an_error_or_estimate_too_large_to_draw_is_kept_out_of_the_figures():
    fields = {"max_abs_error": 1e308, "estimate": 1e308, "standard_error": math.inf}
    saved("runs", row(precision="fp64", fields=fields), *(row(size=size, fields=fields) for size in (5, 50, 1000)))
    assert picture_names() == ["throughput-black-scholes"]


@pytest.mark.parametrize("extreme", [1e30, 1e-30])
def test_the_most_extreme_times_and_counts_are_still_drawn(extreme):
    details = {
        "flops_per_item": extreme,
        "bytes_per_item": 1e30 if extreme < 1 else 1e-30,
        "limits": {"copy_bytes_s": extreme, "fp32_flop_s": 1},
    }
    saved(
        "runs",
        with_info(row(fields={"upload_s": extreme}), **details),
        row(extreme * 0.5 ** math.copysign(1, extreme - 1), CPU, fields={"throughput": 1, "bandwidth_bytes_s": 1}),
    )
    assert picture_names() == ["summary", "roofline-big-gpu"]


def test_the_largest_seed_is_read():
    assert read_record(saved("runs", row(seed=2**64 - 1))).cases[0].seed == 2**64 - 1
