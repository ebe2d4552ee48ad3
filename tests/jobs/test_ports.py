"""`--port`: a shared library is checked like any other outside code, and shown under its own name."""

import shutil
from pathlib import Path

import pytest

import finbench
from finbench.errors import DeviceError, InputError, NoDeviceError
from finbench.kernels import PORT_HEADER
from support import ROOT, TESTS, built, cli, has_cuda_gpu, nvcc, saved_details, saved_rows, tool

pytestmark = pytest.mark.slow


def port(*flags, name="libmine.so", **macros):
    defines = [f"-D{macro}={value}" for macro, value in macros.items()]
    source = TESTS / "plugins/port.c"
    built(tool("cc"), "-O1", "-shared", "-fPIC", f"-I{PORT_HEADER.parent}", *defines, *flags, source, "-o", name, "-lm")
    return name


def case_of(library, **options):
    (case,) = finbench.run("black-scholes", ports=library, **{"precision": "fp64", "size": 1009, **options}).cases
    return case


def test_a_port_runs_alone_and_its_record_says_what_it_is():
    result = cli("run black-scholes --precision fp64 --size 1009 --port", Path(port()).absolute())
    assert (result.returncode, "port:0 mine (plain C) fp64 1009 passed" in result.words) == (0, True)
    (row,), (details,) = saved_rows(), saved_details()
    columns = ("backend", "kernel_source", "platform", "threads", "checked")
    assert [row[name] for name in columns] == ["port", "port", "plain C", "1", "1009"]
    assert (details["compiler"], details["build_options"], details["port_file"]) == ("cc 1.0", ["-O1"], "libmine.so")
    assert len(details["audit"]["new_s"]) >= 3
    assert str(Path.cwd()) not in next(Path("results").glob("*.json")).read_text()


def test_a_port_that_is_built_again_is_loaded_again():
    right, wrong = case_of(port()), case_of(port(AFTER="price[launch->count / 2] += 1"))
    assert (right.status, wrong.status) == ("passed", "failed")
    assert "The worst is item 504" in wrong.reason
    assert right.kernel_hash != wrong.kernel_hash


@pytest.mark.parametrize(
    ("macros", "reason"),
    [
        ({"BEFORE": "return NULL"}, "must fill in every output"),
        ({"AFTER": "price[launch->count] = 0"}, "wrote past the end of price"),
        ({"AFTER": "price[-1] = 0", "OWN_MEMORY": 1}, "wrote before the start of price"),
        ({"AFTER": '*(double *)finbench_data(launch, "rate") = 9'}, "wrote to its inputs (rate)"),
        (
            {"AFTER": "keep_or_recall(price, launch->count)"},
            "On inputs that it had not seen",
        ),
        (
            {"AFTER": "if (launch->count == 1009) write_later(price)"},
            "still writing",
        ),
    ],
    ids=["idle", "stray", "stray-on-device", "meddling", "memoising", "lingering"],
)
def test_a_port_with_a_shortcut_or_a_fault_fails(macros, reason):
    case = case_of(port(**macros))
    assert (case.status, case.kernel_median_s) == ("failed", None)
    assert reason in case.reason


def test_a_ports_transfers_are_not_in_its_kernel_time():
    case = case_of(port(OWN_MEMORY=1, DESCRIBE="port.upload = slow_upload"), size=100)
    assert (case.status, case.device_type, case.vendor, case.threads) == ("passed", "gpu", "AMD", None)
    assert case.upload_s >= 7 * 0.02 > case.kernel_median_s


def test_work_that_outlasts_a_ports_wait_is_counted():
    case = case_of(port(OWN_MEMORY=1, AFTER="owed_microseconds = 40000"), size=100)
    assert (case.status, case.kernel_median_s > 0.02) == ("passed", True)


@pytest.mark.parametrize(
    ("macros", "cause"),
    [
        ({"BEFORE": "raise(SIGSEGV)"}, "crashed with SIGSEGV"),
        ({"BEFORE": "exit(7)"}, "exited with code 7"),
        ({"BEFORE": 'return "out of luck"'}, "The port reported an error: out of luck"),
        ({"OWN_MEMORY": 1, "DESCRIBE": "port.allocate = (void *)no_wait"}, "could not allocate"),
    ],
)
def test_a_port_that_breaks_costs_one_row(macros, cause):
    broken, sound = finbench.run(
        "black-scholes", ports=[port(**macros), port(name="libsound.so")], precision="fp64", size=100
    ).cases
    assert (broken.status, sound.status) == ("error", "passed")
    assert cause in broken.reason
    assert "update the driver" not in broken.reason


def test_a_port_that_hangs_is_stopped():
    case = case_of(port(BEFORE="for (;;) sleep(1)"), timeout=8)
    assert (case.status, "Timed out" in case.reason) == ("error", True)


@pytest.mark.parametrize(
    ("describe", "error", "cause"),
    [
        ("port.version = 7", InputError, "version 7 of finbench.h, and this finbench takes version 1"),
        ("return NULL", InputError, "returned null"),
        ("port.run = NULL; port.name = NULL", InputError, "has no `name` or `run`"),
        ("port.allocate = malloc", InputError, "needs `release` and `upload`"),
        ("port.threads = 0", InputError, "`threads` must say"),
        ('port.only = "fp64"', InputError, "must hold NAME=VALUE"),
        ('port.only = "precison=fp64"', InputError, "precison in `only`.*Did you mean"),
        ("port.allocate_host = malloc", InputError, "both `allocate_host` and `release_host`"),
        ('port.only = "precision=half"', InputError, "mistake in `only`"),
        ('port.unavailable = "no licence"', NoDeviceError, "can't run here: no licence"),
        ('port.only = "size=1M precision=fp32"', NoDeviceError, "only with --precision fp32 --size 1M"),
        ('port.benchmarks = "bonds"', NoDeviceError, "has no black-scholes. It has bonds"),
        ("raise(SIGSEGV)", DeviceError, "Can't use the port libmine.so. The worker process crashed with SIGSEGV"),
    ],
)
def test_a_port_that_cannot_be_used_is_refused_with_the_cause(describe, error, cause):
    with pytest.raises(error, match=cause):
        case_of(port(DESCRIBE=describe))


def test_a_file_that_is_no_port_is_refused_with_the_cause():
    Path("notes.so").write_text("These are no machine code.\n" * 9)
    others = {"notes.so": "doesn't load as a shared library", "absent.so": "No such file", ".": "Is a directory"}
    for name, cause in {**others, port(finbench_open="other"): "exports no finbench_open"}.items():
        with pytest.raises(InputError, match=cause):
            case_of(name)


def test_a_port_that_ignores_the_threads_asked_for_is_skipped():
    case = case_of(port(DESCRIBE="port.threads = 3"), threads=1)
    assert (case.status, "uses 3, of the 1 threads" in case.reason) == ("skipped", True)


def test_a_report_shows_a_port_beside_a_backend_and_its_text_stays_text():
    library = port(DESCRIBE='port.name = "=<b>&_"')
    assert cli("run black-scholes --backend numba --precision fp64 --size 1009 --port", library).returncode == 0
    assert cli("report results --out report").returncode == 0
    page = Path("report/index.html").read_text(encoding="utf-8")
    assert "=<b>" not in page
    assert "the port =&lt;b&gt;&amp;_ (plain C)" in page
    assert "(cc 1.0 -O1, library hash" in page
    assert "=&lt;b&gt;&amp;_ (plain C)" in page.partition('id="portability"')[2].partition("</details>")[0]


def test_rerun_needs_the_library_and_says_if_it_has_changed():
    case_of(port(), results="old")
    refused = cli("rerun old")
    assert (refused.returncode, "Give its library, libmine.so, with --port" in refused.words) == (2, True)
    again = cli("rerun old --port", port("-O2"))
    assert (again.returncode, "library hash of port:0" in again.words) == (0, True)


def example(library, *variables):
    shutil.copytree(ROOT / "examples/ports", "ports", ignore=shutil.ignore_patterns("*.so", "finbench.h"))
    Path("ports/finbench.h").write_text(cli("source finbench.h").stdout)
    built(tool("make"), "-C", "ports", library, *variables)
    return Path("ports", library)


def assert_example_passes(library, model, precisions):
    run = finbench.run(
        "black-scholes,monte-carlo", ports=library, size=1009, precision=precisions, params={"steps": 35}
    )
    assert {(case.status, case.reason, case.platform) for case in run.cases} == {("passed", None, model)}
    assert run.cases[-1].estimate == pytest.approx(8.1, abs=0.6)


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("library", "compiler", "model"),
    [
        ("libopenmp.so", "g++", "OpenMP"),
        ("libopenmp.so", "clang++-15", "OpenMP"),
        ("libtarget.so", "g++", "OpenMP target"),
        ("libopenacc.so", "g++", "OpenACC"),
    ],
)
def test_the_example_with_directives_passes(library, compiler, model):
    assert_example_passes(example(library, f"CXX={tool(compiler)}"), model, "fp32,fp64")


@pytest.mark.toolchain
def test_the_example_in_rust_passes():
    assert_example_passes(example("librust.so", f"RUSTC={tool('rustc')}"), "Rust threads", "fp64")


@pytest.mark.toolchain
def test_the_example_in_cuda_passes_or_says_that_there_is_no_gpu():
    library = example("libcuda_port.so", f"NVCC={nvcc()}")
    if has_cuda_gpu():
        assert_example_passes(library, "CUDA", "fp32,fp64")
    else:
        with pytest.raises(NoDeviceError, match="can't run here"):
            case_of(library)
