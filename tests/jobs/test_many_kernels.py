"""`--kernel` with several files, or a folder."""

import dataclasses
import json
from pathlib import Path

import pytest

from finbench.errors import InputError
from finbench.records.info import MachineInfo
from finbench.records.privacy import public_case, public_machine
from finbench.reporting.ranking import ranking_lines
from made_up import inexact, row, saved, with_info
from support import cli, edited, request_for, saved_rows, write_files

TEXT = edited("black-scholes", "opencl")


@pytest.mark.slow
def test_a_folder_ends_with_a_ranking_and_no_bad_file_stops_the_rest(pocl):
    write_files(
        {
            "tries/a-empty.cl": "",
            "tries/b-typo.cl": TEXT.replace("real density = f.asset", "real density = assset"),
            "tries/c-wrong.cl": TEXT.replace("prices.of[n] = ", "prices.of[n] = 1 + "),
            "tries/d-same.cl": TEXT,
            "tries/e.cu": edited("black-scholes", "cuda"),
            "tries/notes.txt": "Not a kernel.",
        }
    )
    result = cli(f"run black-scholes --kernel tries --device {pocl.id} --size 1k --build-options=-cl-opt-disable")
    statuses = {
        "a-empty.cl": "error",
        "e.cu": "skipped",
        "": "passed",
        "b-typo.cl": "error",
        "c-wrong.cl": "failed",
        "d-same.cl": "passed",
    }
    assert {each["kernel_file"]: each["status"] for each in saved_rows()} == statuses
    ranking = [line.split() for line in result.stdout.rpartition("speed-up  ")[2].splitlines()[1:7]]
    assert [line[0] for line in ranking[2:]] == ["c-wrong.cl", "a-empty.cl", "b-typo.cl", "e.cu"]
    assert (result.returncode, "1 of 4 files passed (25%)" in result.words, "notes.txt" in result.words) == (
        1,
        True,
        True,
    )

    assert "--allow-code" in cli("rerun results").words
    again = cli("rerun results --allow-code --results again")
    assert {each["kernel_file"] for each in saved_rows("again")} == statuses.keys() - {"a-empty.cl", "e.cu"}
    assert "1 of 3 files passed" in again.words


def test_a_refusal_lists_all_that_a_file_lacks():
    Path("mine.cl").write_text('#include "more.h"\n__kernel void other() {}')
    with pytest.raises(InputError) as refusal:
        request_for("black-scholes", kernel="mine.cl")
    for part in ("no kernel named", "includes another", "FP64", "WORK_GROUP_SIZE", "ITEMS_PER_THREAD", "VECTOR_WIDTH"):
        assert part in str(refusal.value)


def test_files_of_one_name_are_numbered_and_one_that_is_named_twice_runs_once():
    write_files({"one/k.cl": TEXT, "two/k.cl": TEXT})
    request = request_for("black-scholes", kernel=["one", "two/k.cl", "one/k.cl"])
    assert [each.file_name for each in request.kernel_files.usable] == ["k.cl", "k.cl (2)"]
    assert "is called k.cl (2)" in request.warnings[0]


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"k/a.txt": TEXT}, {}, "has no file that ends in"),
        ({"k/a.cl": ""}, {}, "None of the"),
        ({"k/a.cl": TEXT}, {"mpi": True}, "one kernel file"),
    ],
)
def test_a_folder_that_gives_nothing_to_run_is_refused(files, options, cause):
    write_files(files)
    with pytest.raises(InputError, match=cause):
        request_for("black-scholes", kernel="k", **options)


def test_the_ranking_is_by_status_and_then_by_speed_up_over_the_same_cases():
    def of_file(name, case):
        return dataclasses.replace(with_info(case, kernel_file=name), kernel_source="file")

    cases = [row(1, size=10), row(8, size=20)]
    cases += [of_file("good.cu", row(time, size=size)) for time, size in ((1, 10), (2, 20))]
    cases += [of_file("rough.cu", inexact(row(0.1, size=size))) for size in (10, 20)]
    cases += [of_file("half.cu", row(0.1, size=10)), of_file("half.cu", row(size=20, status="failed"))]
    lines = [" ".join(line.split()) for line in ranking_lines(cases, 200)]
    assert lines[2:6] == [
        "good.cu cuda fp32 passed 1.41 s 2.00 ±2.8% 0.2 2 of 2",
        "(built-in) cuda fp32 passed 2.83 s - 0.2 2 of 2",
        "rough.cu cuda fp32 inexact 100 ms 28.3 ±2.8% 20 0 of 2",
        "half.cu cuda fp32 failed - - 0.2 1 of 2",
    ]
    assert lines[-1].startswith("1 of 3 files passed (33%), and 1 of those")


def test_a_refusal_that_is_stored_names_no_folder():
    write_files({"acme secret/try (1).cl": "", "acme secret/good.cl": TEXT})
    (reason,) = request_for("black-scholes", kernel="acme secret").kernel_files.refused.values()
    assert (reason.startswith("Can't use the kernel file try (1).cl.\n- "), "acme" in reason) == (True, False)


def test_no_file_clearly_beats_a_built_in_kernel_that_met_other_work():
    mine = with_info(row(1, fields={"kernel_source": "file"}), kernel_file="a.cu", launch_shape={"work_group_size": 1})
    text = " ".join(ranking_lines([with_info(row(9), busy=True), mine], 200))
    assert ("a.cu†" in text, "9, busy" in text, "and 0 of those" in text) == (True, True, True)


def test_a_file_name_is_as_private_among_the_texts_as_in_its_row():
    name = f"{Path.home()}/fast.cl"
    stored = public_machine(MachineInfo(kernel_texts={name: TEXT})).kernel_texts
    assert stored == {public_case(with_info(row(), kernel_file=name)).kernel_file: TEXT} == {"fast.cl": TEXT}


def test_replacing_one_file_does_not_let_a_records_text_run_for_another():
    cases = (with_info(row(fields={"kernel_source": "file"}), kernel_file=name) for name in ("a.cu", "b.cu"))
    path, text = saved("runs", *cases), edited("black-scholes", "cuda")
    content = json.loads(path.read_text())
    content["machine_info"]["kernel_text"] = text
    path.write_text(json.dumps(content))
    Path("a.cu").write_text(text)
    result = cli("rerun runs --kernel a.cu")
    assert (result.returncode, "doesn't hold its text" in result.words) == (2, True)
