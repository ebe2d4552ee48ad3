"""Names that drivers report in the field, read and chosen among."""

import itertools
import random
import shlex
from types import SimpleNamespace

import pytest

from finbench.backends import BACKENDS
from finbench.backends.opencl.probe import read_platforms
from finbench.selection.selector import Selector, best, flags_for, ranked
from support import gpu

CPU, GPU, EVERY_TYPE = 2, 4, 15
ROCM, POCL = "AMD Accelerated Parallel Processing", "Portable Computing Language"
RX570 = "Radeon RX 570 Series (POLARIS10, DRM 3.33.0)"
# Platform, name, vendor, vendor id and type; then the --platform words that match it.
FIELD = [
    (ROCM, "gfx803", "Advanced Micro Devices, Inc.", 0x1002, GPU, "amd gpu rocm"),
    (ROCM, "AMD FX(tm)-8150", "AuthenticAMD", 0x1002, CPU, "cpu rocm"),
    ("Clover", RX570, "AMD", 0x1002, GPU, "amd gpu clover"),
    ("rusticl", RX570, "AMD", 0x1002, GPU, "amd gpu rusticl"),
    (POCL, "pthread-AMD Ryzen 7 5700G with Radeon Graphics", "AuthenticAMD", 0x1022, CPU, "cpu pocl"),
    (POCL, "pthread-AMD Ryzen 5 5600G with Radeon Graphics", "AuthenticAMD", 0x8086, CPU, "cpu pocl"),
    (POCL, "Tesla V100-SXM2-16GB", "NVIDIA Corporation", 0x10DE, GPU, "nvidia gpu pocl"),
    ("Intel(R) OpenCL", "AMD Ryzen 5 4600H with Radeon Graphics    ", "Intel(R) Corporation", 0x8086, CPU, "cpu"),
    ("Intel(R) OpenCL Graphics", "Intel(R) Arc(TM) A770 Graphics", "", 0x8086, GPU, "intel gpu"),
    ("NVIDIA CUDA", "Tesla V100-SXM2-16GB", "NVIDIA Corporation", 0x10DE, GPU, "nvidia gpu"),
    ("Apple", "Apple M1", "Apple", 0x1027F00, GPU, "apple gpu"),
    ("Apple", "AMD Radeon Pro 5500M Compute Engine", "AMD", 0x1021E00, GPU, "amd gpu"),
    ("OpenCLOn12", "Quadro T1000", "Microsoft", 0x10DE, GPU, "nvidia gpu"),
    ("Oclgrind", "Oclgrind Simulator", "Oclgrind", 0x42, EVERY_TYPE, "oclgrind"),
]
WORDS = ["amd", "nvidia", "intel", "apple", "gpu", "cpu", "pocl", "rocm", "rusticl", "clover", "oclgrind"]
HOST = [*BACKENDS["numba"].probe().devices, *BACKENDS["numpy"].probe().devices]
_pointers = itertools.count()


def handle(name, vendor, vendor_id, kind, **more):
    limits = {"global_mem_size": 2**32, "max_mem_alloc_size": 2**30, "max_work_group_size": 256}
    limits |= {"max_work_item_sizes": [256], "max_compute_units": 8, "max_clock_frequency": 1000}
    fields = {"extensions": "cl_khr_fp64", "driver_version": "1", "int_ptr": next(_pointers), **limits, **more}
    return SimpleNamespace(name=name, vendor=vendor, vendor_id=vendor_id, type=kind, **fields)


def platform(name, *handles):
    return SimpleNamespace(name=name, version="OpenCL 1.2", get_devices=lambda: handles)


def machine(rows):
    return list(read_platforms([platform(row[0], handle(*row[1:5])) for row in rows]).devices)


@pytest.mark.parametrize("row", FIELD, ids=lambda row: f"{row[0]}: {row[1].strip()}")
def test_each_name_matches_its_own_words_and_no_others(row):
    devices = machine([row])
    assert {word for word in WORDS if best(devices, Selector(word.upper()))} == set(row[5].split())
    assert best(devices, Selector(device=row[1].strip()[2:].lower())).name == row[1].strip()


@pytest.mark.parametrize("word", [None, *WORDS])
def test_the_choice_is_the_same_in_any_order_of_enumeration(word):
    choices = set()
    for seed in range(40):
        devices = machine(random.Random(seed).sample(FIELD, len(FIELD))) + HOST
        choice = best(random.Random(seed).sample(devices, len(devices)), Selector(word))
        choices.add((choice.platform, choice.name))
    assert len(choices) == 1


@pytest.mark.parametrize(("word", "runtime"), [("amd", ROCM), ("nvidia", "NVIDIA CUDA"), ("cpu", "Numba")])
def test_the_makers_own_runtime_wins(word, runtime):
    assert best(machine(FIELD) + HOST, Selector(word)).platform == runtime


def test_the_ranking():
    order = [
        gpu("cuda:0", maker="nvidia", runtime="cuda"),
        gpu("opencl:3:0", maker="nvidia", runtime="nvidia"),
        gpu("opencl:2:0", maker="amd", runtime="rusticl", memory_bytes=2**40),
        gpu("cuda:1", maker="nvidia", runtime="cuda", integrated=True),
        gpu("opencl:1:0", maker="intel", runtime="intel", integrated=True),
        HOST[0],
        gpu("opencl:0:0", type="cpu", runtime="pocl", memory_bytes=2**50),
        HOST[1],
    ]
    assert ranked(reversed(order)) == order


def test_the_reference_and_a_simulator_run_only_when_named():
    devices = [*machine(FIELD[-1:]), HOST[1]]
    for selector in (Selector(), Selector("cpu"), Selector("gpu"), Selector(backend="opencl")):
        assert best(devices, selector) is None
    assert best(devices, Selector(device="numpy")) == best(devices, Selector(backend="numpy")) == HOST[1]
    assert best(devices, Selector(device="opencl:0:0")).type == "simulator"


def test_selectors_combine_with_and():
    devices = machine(FIELD) + HOST
    assert best(devices, Selector("pocl", "tesla")).maker == "nvidia"
    assert best(devices, Selector("amd", "tesla")) is None
    assert best(devices, Selector("amd", backend="numba")) is None
    assert best(devices, Selector("on12")).name == "Quadro T1000"
    assert best(devices, Selector(device="opencl:1:0", backend="cuda")) is None


def test_the_flags_shown_for_a_device_pick_it():
    devices = [*machine(FIELD), *HOST, *(gpu(f"cuda:{n}", maker="nvidia") for n in range(2))]
    for device in devices:
        words = shlex.split(flags_for(device, devices))
        selector = Selector(**{flag[2:]: word for flag, word in zip(words[::2], words[1::2], strict=True)})
        assert best(devices, selector) == device


def test_a_platform_listed_twice_counts_once_and_identical_cards_stay_apart():
    cards = [handle(*FIELD[0][1:5]) for _ in range(2)]
    pocl = [platform(POCL, handle(*FIELD[4][1:5])) for _ in range(2)]
    a_platform_each = [platform(FIELD[8][0], handle(*FIELD[8][1:5])) for _ in range(2)]
    devices = read_platforms([*pocl, platform(ROCM, *cards), platform(ROCM, *cards), *a_platform_each]).devices
    assert [device.id for device in devices] == ["opencl:0:0", "opencl:2:0", "opencl:2:1", "opencl:4:0", "opencl:5:0"]


def test_one_broken_platform_does_not_hide_the_others():
    broken = SimpleNamespace(name="Broken", version="1", get_devices=lambda: 1 / 0)
    probe = read_platforms([broken, platform("Empty"), platform(ROCM, handle(*FIELD[0][1:5]))])
    assert [device.id for device in probe.devices] == ["opencl:2:0"]
    assert probe.empty_platforms == ("Empty",)
    assert "Broken failed" in str(probe.faults[0])


def test_nvidias_slot_is_the_pci_device_number():
    card = handle(*FIELD[9][1:5], extensions="cl_nv_device_attribute_query", pci_bus_id_nv=0x3B, pci_slot_id_nv=6)
    assert read_platforms([platform("NVIDIA CUDA", card)]).devices[0].pci_address == "0000:3b:06.0"
