import json
from pathlib import Path

import pytest

import finbench
from made_up import CPU, row, saved
from support import ROOT, SHARES, TESTS, cli, edited, gpu, saved_details

pytestmark = pytest.mark.slow
SAME = ("benchmark", "precision", "size", "seed", "repeat", "backend", "label", "input_hash", "kernel_hash")


def changed(record, change):
    content = json.loads(record.read_text())
    change(content)
    record.write_text(json.dumps(content))
    return record


def rerun_cases():
    names = (*SAME, "threads", "params", "validate", "status")
    return [[case[name] for name in names] for case in saved_details("results")]


def cases_of(run):
    return [
        [*(getattr(case, name) for name in (*SAME, "threads")), case.settings, case.info.validate, "passed"]
        for case in run.cases
    ]


def test_the_same_cases_run_again_and_are_set_beside_the_records():
    settings = {"size": "10,20", "seed": 7, "threads": 1, "label": "mine", "validate": "full", "repeat": 2}
    run = finbench.run("monte-carlo", backend="numba", params={"steps": 3}, results="old", **settings)
    result = cli("rerun", run.record)
    assert (result.returncode, rerun_cases()) == (0, cases_of(run))
    assert "This machine has the record's devices" in result.words
    assert "Overall kernel time, over 2 cases" in result.words


def test_a_released_record_runs_again(pocl):
    (record,) = (TESTS / "released/records").glob("*.json")
    assert cli("rerun --backend numba", record).returncode == 0
    assert len(saved_details()) == len(json.loads(record.read_text())["benchmarks"])


def test_differences_are_shown_and_nothing_in_the_record_is_set_or_run(pocl):
    def as_a_strangers(content):
        content["machine_info"]["environment"] |= {"PYOPENCL_BUILD_OPTIONS": "-Dspot=\x1b[2J", "LD_PRELOAD": "x.so"}
        content["machine_info"]["command"] = ["touch", "ran"]
        content["benchmarks"][0]["extra_info"] |= {"driver": "0.1", "device_name": "Far CPU", "threads": 4096}

    record = changed(finbench.run("black-scholes", device=pocl.id, size=10, results="old").record, as_a_strangers)
    result = cli("rerun", record)
    for part in ("Far CPU -> ", "0.1 -> ", "4096 -> ", "$LD_PRELOAD: ... -> (not set)", "never set"):
        assert part in result.words
    assert (result.returncode, "\x1b" in result.stdout, Path("ran").exists()) == (0, False, False)
    assert not any("spot" in option for option in saved_details()[0]["build_options"])


def test_a_kernels_text_is_kept_whole_and_runs_only_when_allowed(text_device):
    text = edited("black-scholes", text_device.backend) + "// from /a/path/to/ größe\n"
    Path("mine.txt").write_text(text, encoding="utf-8")
    run = finbench.run("black-scholes", device=text_device.id, kernel="mine.txt", size=10, results="old")
    Path("mine.txt").unlink()
    assert json.loads(run.record.read_text())["machine_info"]["kernel_text"] == text

    refusal = cli("rerun", run.record)
    assert (refusal.returncode, "--allow-code" in refusal.words, Path("results").exists()) == (2, True, False)
    assert (cli("rerun --allow-code", run.record).returncode, rerun_cases()) == (0, cases_of(run))

    changed(run.record, lambda content: content["machine_info"].update(kernel_text=text + " "))
    assert "hashes differ" in cli("rerun --allow-code", run.record).words
    changed(run.record, lambda content: content["machine_info"].pop("kernel_text"))
    assert "Give the file with --kernel" in cli("rerun --allow-code", run.record).words
    Path("mine.txt").write_text(text, encoding="utf-8")
    assert cli("rerun --kernel mine.txt", run.record).returncode == 0


def test_build_options_are_code_too(pocl):
    run = finbench.run("black-scholes", device=pocl.id, size=10, build_options="-DA=1 -DB=2", results="old")
    refusal = cli("rerun", run.record)
    assert (refusal.returncode, "-DA=1 -DB=2" in refusal.words) == (2, True)
    assert cli("rerun --allow-code", run.record).returncode == 0
    assert saved_details()[0]["build_options"] == list(run.cases[0].details["build_options"])


def test_build_options_whose_folders_were_cut_must_be_given_again(pocl):
    options = f"-I{Path.cwd()}"
    run = finbench.run("black-scholes", device=pocl.id, size=10, build_options=options, results="old")
    refusal = cli("rerun --allow-code", run.record)
    assert (refusal.returncode, "Give them in full with --build-options" in refusal.words) == (2, True)
    assert cli("rerun", run.record, "--build-options", options).returncode == 0
    (new,) = Path("results").glob("*.json")
    assert str(Path.cwd()) not in run.record.read_text() + new.read_text()


def test_cases_that_differ_only_in_their_seed_each_get_their_own_reference():
    record = saved("old", *(row(device=gpu("numpy", type="cpu"), precision="fp64", seed=seed) for seed in (0, 1)))
    assert cli("rerun", record).returncode == 0
    assert [(case["seed"], case["status"]) for case in saved_details()] == [(0, "passed"), (1, "passed")]


def test_a_book_must_be_given_again_and_be_the_same():
    book = ROOT / "examples/options.csv"
    run = finbench.run("greeks", backend="numpy", input=book, size=50, results="old")
    assert "Give that file with --input" in cli("rerun", run.record).words
    Path("less.csv").write_text("".join(book.read_text().splitlines(keepends=True)[:-1]))
    assert "doesn't give the rows" in cli("rerun --input less.csv", run.record).words
    assert (cli("rerun", run.record, "--input", book).returncode, rerun_cases()) == (0, cases_of(run))


def test_the_flags_that_a_book_was_read_with_are_asked_for_without_their_values():
    book = ROOT / "examples/options.csv"
    assert cli("run black-scholes --backend numpy --value strike=123.25 --results old --input", book).returncode == 0
    assert "the flags that it was read with: --value strike=..." in cli("rerun old").words
    assert cli("rerun old --value strike=123.25 --input", book).returncode == 0
    assert not [path for path in Path().glob("*/*") if "123.25" in path.read_text()]


def test_a_plugin_is_loaded_only_if_the_user_names_it():
    run = finbench.run("shares", plugins=SHARES, backend="numpy", size=10, results="old")
    assert "give --plugin" in cli("rerun", run.record).words
    assert cli("rerun", run.record, "--plugin", SHARES).returncode == 0


def test_a_tuned_shape_is_the_records_if_this_device_allows_it(pocl):
    record = finbench.run("black-scholes", device=pocl.id, size=10, results="old").record
    for asked, used in ((4, 4), (10**9, 256)):

        def tune(content, asked=asked):
            content["benchmarks"][0]["extra_info"]["tuned"] = True
            content["benchmarks"][0]["extra_info"]["launch_shape"]["items_per_thread"] = asked

        cli(f"rerun --results {asked}", changed(record, tune))
        assert saved_details(str(asked))[0]["launch_shape"]["items_per_thread"] == used


def test_a_gpus_cases_never_fall_back_to_the_cpu():
    record = saved("old", row(device=gpu("cuda:0", "Far GPU")))
    result = cli("rerun", record, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, "The record is from Far GPU" in result.words) == (3, True)
    assert cli("rerun --backend numba", record).returncode == 0


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ranks": 4, "scaling": "strong"}, "mpirun -n 4 finbench run"),
        ({"backend": "python"}, "a backend that isn't here"),
        ({"benchmark": "all"}, "names several"),
        ({"settings": {"dataset": "market,financebench"}}, "names several"),
        ({"settings": {"plugins": "x.py"}}, "Can't repeat black-scholes"),
        ({"size": 2**62}, "size must be from"),
    ],
)
def test_what_cannot_be_repeated_is_refused(fields, cause):
    result = cli("rerun", saved("old", row(device=CPU, fields=fields)))
    assert (result.returncode, cause in result.words) == (2, True)
