from pathlib import Path

import pytest

import finbench
from finbench.backends.source import text_hash
from finbench.errors import InputError
from support import cli, edited, request_for, saved_rows

TEXT = edited("black-scholes", "opencl")


def run_edit(device, *replacements):
    Path("mine").write_text(edited("black-scholes", device.backend, *replacements))
    return finbench.run("black-scholes", kernel="mine", device=device.id, size=5000).cases[0]


def test_an_edit_runs_in_its_own_shape_and_is_marked(text_device):
    case = run_edit(text_device, ("#define ITEMS_PER_THREAD 2", "#define ITEMS_PER_THREAD 3"))
    assert (case.status, case.kernel_source) == ("passed", "file")
    assert case.kernel_hash == text_hash(Path("mine").read_text())
    assert case.details["launch_shape"]["items_per_thread"] == 3


def test_a_compile_error_shows_the_device_the_options_and_the_line(text_device):
    case = run_edit(text_device, ("real density = f.asset", "real density = assset"))
    line = Path("mine").read_text().partition("assset")[0].count("\n") + 1
    assert case.status == "error"
    for part in (text_device.name, "-DWORK_GROUP_SIZE=", "assset", str(line)):
        assert part in case.reason


def test_a_kernel_cannot_keep_its_answers_in_its_inputs(text_device):
    # The first launch after each upload does the work, and the rest copy it.
    keep = """
        GLOBAL real *kept = (GLOBAL real *)spot;
        if (kept[i] > 0)
            kept[i] = -option_price(side, kept[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i]);
        price[i] = fabs(kept[i]);
        if (!count) price[i] = option_price("""
    case = run_edit(text_device, ("price[i] = option_price(", keep))
    assert (case.status, case.throughput) == ("failed", None)
    assert "wrote to its inputs (spot)" in case.reason


def test_a_kernel_that_never_ends_times_out(pocl):
    forever = "while (((volatile GLOBAL real *)spot)[i] > 0) price[i] = 0; price[i] = option_price("
    Path("mine").write_text(edited("black-scholes", "opencl", ("price[i] = option_price(", forever)))
    result = cli(f"run black-scholes --kernel mine --device {pocl.id} --size 10 --timeout 3")
    assert (result.returncode, saved_rows()[0]["status"]) == (4, "error")
    assert "Timed out after 3 s" in result.words
    assert "(edited kernel)" in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_may_be_saved_as_any_editor_saves_it(encoding, newline):
    Path("mine").write_text(TEXT, encoding=encoding, newline=newline)
    request = request_for("black-scholes", kernel="mine")
    assert (request.kernel_files.usable[0].text, request.selectors[0].backend, request.precisions) == (
        TEXT,
        "opencl",
        ["fp32"],
    )


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (None, {}, "No such file"),
        ("", {}, "no kernel named black_scholes"),
        ("\0ELF", {}, "isn't text"),
        (" " * 5 * 2**20, {}, "limit of 4 MiB"),
        (TEXT, {"benchmarks": "monte-carlo"}, "no kernel named monte_carlo"),
        (TEXT, {"benchmarks": "all"}, "one benchmark"),
        (TEXT, {"backend": "cuda"}, "can only be opencl"),
        (TEXT, {"backend": "all"}, "can only be opencl"),
        (TEXT, {"precision": "fp32,fp64"}, "can only be fp32"),
        (TEXT.replace("#define FP64 0", ""), {}, "gives the precision"),
        (TEXT.replace("#define VECTOR_WIDTH 1", ""), {}, "define VECTOR_WIDTH"),
        (TEXT.replace("#define VECTOR_WIDTH 1", "#define VECTOR_WIDTH 3"), {}, "1, 2, 4, 8, 16"),
        (TEXT.replace("WORK_GROUP_SIZE 128", "WORK_GROUP_SIZE 96"), {}, "power of two"),
        (TEXT.replace("ITEMS_PER_THREAD 2", "ITEMS_PER_THREAD 0"), {}, "from 1 to"),
        (TEXT.replace("OUTPUT(Reals) price", "OUTPUT(Reals) price, uint32 more"), {}, "takes 11 arguments"),
        ('#include "more.h"\n' + TEXT, {}, "includes another file"),
    ],
    ids=lambda value: value[:24].strip() if isinstance(value, str) else None,
)
def test_a_file_that_cannot_be_run_is_refused_before_any_device_work(text, arguments, message):
    if text is not None:
        Path("mine").write_text(text)
    with pytest.raises(InputError, match=message):
        request_for(**{"benchmarks": "black-scholes", **arguments}, kernel="mine")
