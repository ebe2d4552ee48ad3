"""Each machine in tests/fake_gpu/machines does what its first line says."""

import json
from pathlib import Path

import pytest

from support import COUNTING, TESTS, cli, edited, saved_details, saved_rows, simulated

pytestmark = pytest.mark.slow
RUN = "run black-scholes --size 20k"


@pytest.mark.parametrize(
    ("machine", "flags", "platform"),
    [
        ("pocl-then-amd", "--platform amd", "AMD Accelerated Parallel Processing"),
        ("pocl-then-amd", "", "AMD Accelerated Parallel Processing"),
        ("one-gpu-two-runtimes", "--platform amd", "AMD Accelerated Parallel Processing"),
        ("one-gpu-two-runtimes", "--platform rusticl", "rusticl"),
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


def listed(machine):
    return [d for d in json.loads(cli("devices --json", before=simulated(machine)).stdout) if d["backend"] == "opencl"]


@pytest.mark.parametrize("word", ["MI300", "gfx942"])
def test_an_amd_gpu_answers_to_its_product_and_its_instruction_set_and_gets_whole_wavefronts(word):
    assert cli(f"run binomial --size 3 --set steps=70 --device {word}", before=simulated("four-mi300a")).returncode == 0
    (details,) = saved_details()
    assert details["device_name"] == "AMD Instinct MI300A (gfx942:sramecc+:xnack-)"
    assert details["launch_shape"]["work_group_size"] == 64


def test_cards_at_one_address_stay_apart():
    cards = [(device["id"], device["pci_address"]) for device in listed("four-mi300a")]
    assert cards == [(f"opencl:0:{n}", "01:00.0") for n in range(4)]


def test_khronoss_query_gives_a_whole_address():
    assert [device["pci_address"] for device in listed("small-intel-gpu")] == ["0010:03:00.0"]


def test_a_broken_fill_neither_fails_right_answers_nor_loses_the_poison():
    # So slow a reference is computed for only a sample, and then a pattern is read back too.
    line = "run counting --size 70k --set log=1 --set turns=1 --plugin counting.py"
    Path("counting.py").write_text(COUNTING.read_text().replace("1e-4", "1e-2"))
    assert cli(line, before=simulated("broken-fill")).returncode == 0
    Path("lazy.cl").write_text(edited("black-scholes", "opencl", ("price[i] = option_", "if (i) price[i] = option_")))
    assert "never written" in cli(f"{RUN} --kernel lazy.cl", before=simulated("broken-fill")).words


def test_a_runtime_that_cannot_compile_the_kernels_is_never_chosen():
    refused = cli(f"{RUN} --platform amd", before=simulated("clover-only"))
    assert refused.returncode == 3
    assert "compiles OpenCL C 1.1" in refused.words
    assert "RUSTICL_ENABLE=radeonsi" in refused.words
    fallen_back = cli(RUN, before=simulated("clover-only"))
    assert (saved_rows()[0]["backend"], "OpenCL C 1.1" in fallen_back.stderr) == ("numba", True)


def test_an_apu_is_listed_as_sharing_the_hosts_memory_and_a_card_is_not():
    assert [device["integrated"] for device in listed("four-mi300a")] == [True] * 4
    assert not any(device["integrated"] for device in listed("one-gpu-two-runtimes"))


def four_cards(more=""):
    """The four MI300As, each on a bus of its own."""
    first, *others = (TESTS / "fake_gpu/machines/four-mi300a.toml").read_text().split("pci_bus = 1\n")
    Path("cards.toml").write_text(first + "".join(f"pci_bus = {n}\n{more}{rest}" for n, rest in enumerate(others)))
    return simulated("cards.toml")


@pytest.mark.parametrize(
    ("variables", "bus"),
    [({"HIP_VISIBLE_DEVICES": "2"}, "02"), ({"HIP_VISIBLE_DEVICES": "2", "GPU_DEVICE_ORDINAL": "1"}, "01")],
)
def test_hips_choice_of_gpu_holds_for_opencl_unless_that_has_its_own(variables, bus):
    assert cli(f"{RUN} --platform amd", before=four_cards(), env=variables).returncode == 0
    (record,) = Path("results").glob("*.json")
    assert [each["pci_address"] for each in json.loads(record.read_text())["machine_info"]["devices"]] == [
        f"{bus}:00.0"
    ]


def test_chunks_fit_the_memory_that_amds_driver_says_is_free():
    result = cli("run black-scholes --size 200k --platform amd", before=four_cards("free_kib = 2048\n"))
    (details,) = saved_details()
    assert details["status"] == "passed", result.words
    assert 2**20 < 29 * details["chunk_items"] < 2**21
