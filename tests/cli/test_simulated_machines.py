"""Each machine in tests/fake_gpu/machines does what its first line says."""

from pathlib import Path

import pytest

from support import cli, saved_rows, simulated

RUN = "run black-scholes --size 20k"


@pytest.mark.parametrize(
    ("machine", "flags", "platform"),
    [
        ("pocl-then-amd", "--platform amd", "AMD Accelerated Parallel Processing"),
        ("pocl-then-amd", "", "AMD Accelerated Parallel Processing"),
        ("one-gpu-two-runtimes", "--platform amd", "AMD Accelerated Parallel Processing"),
        ("one-gpu-two-runtimes", "--platform clover", "Clover"),
    ],
)
def test_the_gpu_that_was_asked_for_gets_every_launch(machine, flags, platform):
    result = cli(f"{RUN} {flags}", before=simulated(machine, "--log", "launches"))
    (row,) = saved_rows()
    assert (result.returncode, row["status"], row["platform"], row["device_type"]) == (0, "passed", platform, "gpu")
    assert {line.rsplit("|", 1)[0] for line in Path("launches").read_text().splitlines()} == {
        f"{platform}|{row['device_name']}"
    }
    assert row["device_name"] in result.words


@pytest.mark.parametrize(("machine", "cause"), [("amd-without-access", "/dev/kfd"), ("amd-cpu-only", "never a CPU")])
def test_an_amd_cpu_is_never_taken_for_an_amd_gpu(machine, cause):
    result = cli(f"{RUN} --platform amd", before=simulated(machine))
    assert result.returncode == 3
    assert cause in result.words
    assert "--backend numba" in result.words
    assert not Path("results").exists()


def test_with_no_selector_an_unusable_gpu_gets_a_warning():
    result = cli(RUN, before=simulated("amd-without-access"))
    assert (result.returncode, saved_rows()[0]["backend"]) == (0, "numba")
    assert "warning: An AMD" in result.stderr


def test_a_small_gpu_runs_fp32_at_any_size_and_skips_fp64():
    line = "run black-scholes monte-carlo --size 270001 --set steps=1 --precision fp32,fp64"
    assert cli(line, before=simulated("small-intel-gpu")).returncode == 0
    assert [(row["status"], row["checked"]) for row in saved_rows()] == 2 * [("passed", "270001"), ("skipped", "")]


@pytest.mark.toolchain
def test_a_gpu_with_small_groups_and_buffers_runs_deep_trees():
    assert cli("run binomial --size 25 --set steps=4099", before=simulated("small-intel-gpu")).returncode == 0
    assert saved_rows()[0]["checked"] == "25"


def test_fp64_alone_on_a_gpu_without_it_is_a_refusal():
    result = cli(f"{RUN} --precision fp64", before=simulated("small-intel-gpu", "--log", "launches"))
    assert result.returncode == 3
    assert "has no fp64" in result.words
    assert not Path("launches").exists()
