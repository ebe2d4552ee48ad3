"""Simulated files of Linux's amdgpu driver. ctypes lays the tables out from the members that the kernel declares."""

import ctypes
import os
import struct
import time
from pathlib import Path

import pytest

from finbench.backends import open_device
from finbench.hardware.sensors import amdgpu, gpu_metrics, sensors_of
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring
from finbench.jobs.run.measure import measure
from support import gpu, problem, write_files

U16, U32, U64 = ctypes.c_uint16, ctypes.c_uint32, ctypes.c_uint64
ADDRESS = "0000:03:00.0"
INSTINCT = [("temperatures", U16 * 3), ("power", U16), ("activities", U16 * 2)]
ENERGY = [("energy", U64), ("system_clock", U64)]
RESIDENCIES = [(name, U32) for name in ("accumulation", "prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm")]
RADEON = [
    *[("temperatures", U16 * 6), ("activities", U16 * 3), ("power", U16), ("unitless_energy", U64), ("clock", U64)],
    *[("average_clocks", U16 * 7), ("clocks", U16 * 7), ("asic_throttle", U32), ("fan_link_and_padding", U16 * 4)],
    *[("activity_sums", U32 * 2), ("hbm_temperatures", U16 * 4), ("firmware_time", U64), ("voltages", U16 * 4)],
    ("throttle_bits", U64),
]
APU = [
    *[("temperatures", U16 * 12), ("activities", U16 * 2), ("system_clock", U64), ("powers", U16 * 12)],
    *[("average_clocks", U16 * 6), ("clocks", U16 * 16), ("asic_throttle", U32), ("fan_and_padding", U16 * 4)],
    ("throttle_bits", U64),
]
STRIX = [
    *[("temperatures", U16 * 19), ("activities", U16 * 26), ("bandwidths", U16 * 4), ("system_clock", U64)],
    *[("socket_power", U32), ("ipu_power", U16), ("powers", U32 * 4), ("core_powers", U16 * 16), ("limits", U16 * 3)],
    *[("average_clocks", U16 * 8), ("clocks", U16 * 18)],
    *[(name, U32) for name in ("prochot", "spl", "fppt", "sppt", "thm_core", "thm_gfx", "thm_soc", "filter")],
]
MEMBERS = {
    (1, 3): RADEON,
    (1, 4): [*INSTINCT, ("vcn", U16 * 4), *ENERGY],
    (1, 5): [*INSTINCT, ("vcn", U16 * 4), ("jpeg", U16 * 32), *ENERGY],
    (1, 6): [*INSTINCT, *ENERGY, *RESIDENCIES],
    **{(1, n): [*INSTINCT, ("bandwidth", U64), *ENERGY, *RESIDENCIES] for n in (7, 8)},
    **{(2, n): APU for n in (2, 3, 4)},
    (3, 0): STRIX,
}
# Revision 1.9's attributes: each one's id, the number and the `struct` code of its type, and its length.
ATTRIBUTES = {"temperature": (0, 2, "H", 1), "clocks": (33, 2, "H", 8), "energy": (7, 6, "Q", 1)}
ATTRIBUTES |= {name: (9 + n, 4, "I", 1) for n, (name, _) in enumerate(RESIDENCIES)}


def table(revision, **values):
    """As the driver makes one: all ones, and then the values that the GPU has."""
    if revision == (1, 9):
        body = struct.pack("<i", len(ATTRIBUTES))
        for name, (number, kind, code, length) in ATTRIBUTES.items():
            value = values.get(name, 256 ** struct.calcsize(code) - 1)
            body += struct.pack(f"<Q{length}{code}", 1 << 24 | kind << 20 | number << 10 | length, *[value] * length)
    else:
        kind = type("Table", (ctypes.Structure,), {"_fields_": [("header", U16 * 2), *MEMBERS[revision]]})
        made = kind.from_buffer_copy(b"\xff" * ctypes.sizeof(kind))
        for name, value in values.items():
            setattr(made, name, value)
        body = bytes(made)[4:]
    return struct.pack("<HBB", 4 + len(body), *revision) + body


@pytest.fixture(autouse=True)
def _simulated_sysfs(monkeypatch, tmp_path):
    monkeypatch.setattr(amdgpu, "_PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(amdgpu, "_KFD", tmp_path / "kfd")


def card(address=ADDRESS, metrics=None, **hwmon):
    write_files({f"pci/{address}/hwmon/hwmon4/{name}": value for name, value in {"name": "amdgpu", **hwmon}.items()})
    if metrics is not None:
        Path("pci", address, "gpu_metrics").write_bytes(metrics)


def sensors(address=ADDRESS, **fields):
    return sensors_of(gpu("opencl:0:0", maker="amd", pci_address=address, **fields))


@pytest.mark.parametrize("revision", [(1, n) for n in range(4, 10)], ids=str)
def test_an_instincts_energy_is_its_counter(revision):
    card(metrics=table(revision, energy=2**40 + 2**15), power1_input=1)
    assert sensors().energy_j() == 2**24 + 0.5


@pytest.mark.parametrize("file", ["power1_input", "power1_average"])
@pytest.mark.parametrize("metrics", [table((1, 3), unitless_energy=5), table((1, 7)), None], ids=["1.3", "1.7", "none"])
def test_with_no_counter_the_power_is_summed_over_time(monkeypatch, file, metrics):
    now = [50.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    card(metrics=metrics, **{file: 300_000_000})
    own = sensors()
    first = own.energy_j()
    for watts, seconds in ((300, 2), (100, 1)):
        card(**{file: watts * 10**6})
        now[0] += seconds
        last = own.energy_j()
    assert last - first == pytest.approx(700)


@pytest.mark.parametrize("revision", [(1, 3), (2, 2), (2, 3), (2, 4)], ids=str)
@pytest.mark.parametrize(
    ("bits", "reasons"),
    [([0], {"power cap"}), ([16, 34], {"power cap", "heat"}), ([47], {"hardware slowdown"}), ([21, 33, 46], set())],
)
def test_throttling_is_read_from_the_drivers_flags(revision, bits, reasons):
    card(metrics=table(revision, throttle_bits=sum(1 << bit for bit in bits)))
    assert sensors().throttles() == reasons


@pytest.mark.parametrize(("degrees", "reasons"), [(41, set()), (108, {"heat"})])
def test_the_hotspots_flag_counts_only_near_its_limit(degrees, reasons):
    card(metrics=table((1, 3), throttle_bits=1 << 36), temp2_input=1000 * degrees, temp2_crit=110_000)
    assert sensors().throttles() == reasons


@pytest.mark.parametrize(
    ("revision", "counter", "reasons"),
    [
        *(
            ((1, n), counter, {reason})
            for n in range(6, 10)
            for counter, reason in (("prochot", "hardware slowdown"), ("ppt", "power cap"), ("hbm_thm", "heat"))
        ),
        ((1, 7), "accumulation", set()),
        ((3, 0), "prochot", {"hardware slowdown"}),
        ((3, 0), "sppt", {"power cap"}),
        ((3, 0), "thm_gfx", {"heat"}),
        ((3, 0), "thm_core", set()),
    ],
)
def test_a_residency_counts_only_if_it_rises_while_sampling(revision, counter, reasons):
    card(metrics=table(revision, **{counter: 5}))
    own = sensors()
    own.throttles()
    card(metrics=table(revision, **{counter: 900}))
    own.start_sampling()
    assert own.throttles() == set()
    card(metrics=table(revision, **{counter: 901}))
    assert own.throttles() == reasons


@pytest.mark.parametrize(
    "data",
    [b"", table((1, 3)), table((1, 7), energy=1)[:30], table((1, 9), energy=1)[:30], b"\x00\x01\x07\x00" + bytes(300)],
    ids=["empty", "unsupported fields", "short", "short attributes", "unknown revision"],
)
def test_a_table_that_cannot_be_understood_gives_no_reading(data):
    assert gpu_metrics.decode(data) == {}


def test_the_clocks_are_the_median_of_those_after_each_sample_while_the_gpu_is_awake():
    card(freq1_input=500_000_000)
    own = sensors()
    own.note_sample()
    own.start_sampling()
    for mhz in (2100, 0, 0, 0, 2090, 800):
        card(freq1_input=mhz * 10**6, freq2_input=1_300_000_000)
        own.note_sample()
    assert own.clocks_mhz() == {"core": 2090, "memory": 1300}


def test_only_a_discrete_cards_vram_bounds_its_free_memory():
    card()
    write_files({f"pci/{ADDRESS}/mem_info_vram_total": 8000, f"pci/{ADDRESS}/mem_info_vram_used": 3000})
    assert (sensors().free_memory_bytes(), sensors(integrated=True).free_memory_bytes()) == (5000, None)


@pytest.mark.parametrize(
    ("address", "found"),
    [
        (ADDRESS, ADDRESS),
        ("03:00.0", ADDRESS),
        ("03:00.5", ADDRESS),
        ("0000:83:00.0", "0000:83:00.0"),
        ("04:00.0", None),
    ],
)
def test_a_card_is_found_by_its_address_or_its_partitions(address, found):
    card()
    card("0000:83:00.0")
    card("0000:04:00.0", name="nvme")
    assert sensors(address).meter == found
    assert (sensors(address).why_no_energy() is None) == bool(found)


def test_among_cards_that_differ_only_in_domain_the_one_with_our_queues_is_read():
    for domain in range(4):
        card(f"{domain:04x}:01:00.0", table((1, 7), energy=(domain + 1) * 2**16))
        node = f"kfd/topology/nodes/{domain + 4}"
        write_files({f"{node}/gpu_id": 7000 + domain, f"{node}/properties": f"location_id 256\ndomain {domain}"})
    write_files({f"kfd/proc/{os.getpid() + 1}/queues/0/gpuid": 7001})
    own = sensors("01:00.0")
    assert own.energy_j() is None
    assert "4 cards are at PCI 01:00.0" in own.why_no_reading()
    write_files({f"kfd/proc/{os.getpid()}/queues/0/gpuid": 7002})
    assert (own.meter, own.energy_j()) == ("0002:01:00.0", 3)


def test_a_case_records_the_energy_clocks_and_throttling_of_a_simulated_radeon(pocl, monkeypatch):
    card(metrics=table((1, 3), throttle_bits=1), power1_average=250_000_000, freq1_input=2_400_000_000)
    context = open_device(pocl, None)
    monkeypatch.setattr(context, "sensors", sensors())
    outcome = measure(Case(problem("black-scholes"), pocl, Measuring(sustain=1)))
    info = outcome.info
    assert (info.clocks_mhz, info.throttled) == ({"core": 2400}, ("power cap",))
    assert (info.energy.power_w, info.energy.meter) == (pytest.approx(250, rel=0.1), ADDRESS)
    assert outcome.columns["energy_j_per_item"] == info.energy.launch_j / 1000
    assert (info.sustained.trace[-1].clocks_mhz, info.sustained.trace[-1].throttled) == ({"core": 2400}, ("power cap",))
