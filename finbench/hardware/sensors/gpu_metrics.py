"""Decoding `gpu_metrics`, the binary table in which Linux's amdgpu driver tells a GPU's energy and throttling.

The layouts are those of the kernel's kgd_pp_interface.h, and the throttlers' bits those of its amdgpu_smu.h.
"""

import struct
from collections.abc import Iterator

ENERGY_UNIT_J = 2**-16
HOTSPOT_BIT = 1 << 36
# The power and current limits, the temperatures, and the GPU's PROCHOT. Bits 21, 33 and 46 are about an APU's CPU.
THROTTLE_BITS = {"power cap": 0x00DF_00FF, "heat": 0x3FFD << 32, "hardware slowdown": 1 << 47}
# Counters that rise for as long as a throttler acts.
RESIDENCIES = {
    "prochot": "hardware slowdown",
    **dict.fromkeys(("ppt", "spl", "fppt", "sppt"), "power cap"),
    **dict.fromkeys(("socket_thm", "vr_thm", "hbm_thm", "thm_gfx", "thm_soc"), "heat"),
}

# Each field's offset, and its code for `struct`.
Layout = dict[str, tuple[int, str]]
_INSTINCT_RESIDENCIES = ("prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm")


def _counters(offset: int, *names: str) -> Layout:
    return {name: (offset + 4 * n, "I") for n, name in enumerate(names)}


# By format and content revision. Before 1.4 the energy has no stated unit, and Radeon cards leave it at 0.
_FIXED_LAYOUTS: dict[tuple[int, int], Layout] = {
    (1, 3): {"throttle_bits": (112, "Q")},
    (1, 4): {"energy": (24, "Q")},
    (1, 5): {"energy": (88, "Q")},
    (1, 6): {"energy": (16, "Q"), **_counters(36, *_INSTINCT_RESIDENCIES)},
    **{(1, n): {"energy": (24, "Q"), **_counters(44, *_INSTINCT_RESIDENCIES)} for n in (7, 8)},
    **{(2, n): {"throttle_bits": (120, "Q")} for n in (2, 3, 4)},
    (3, 0): _counters(228, "prochot", "spl", "fppt", "sppt") | _counters(248, "thm_gfx", "thm_soc"),
}
_SELF_DESCRIBING = (1, 9)
_ATTRIBUTE_NAMES = {7: "energy", **dict(enumerate(_INSTINCT_RESIDENCIES, 10))}
_ATTRIBUTE_TYPES = "BbHhIiQq"


def _attributes(table: bytes) -> Iterator[tuple[str, tuple[int, str]]]:
    """After their count come the attributes, unpadded: 64 bits with a type, an id and a length, and then the values."""
    (count,), offset = struct.unpack_from("<i", table, 4), 8
    for _ in range(count):
        (encoding,) = struct.unpack_from("<Q", table, offset)
        code, number, length = _ATTRIBUTE_TYPES[encoding >> 20 & 0xF], encoding >> 10 & 0x3FF, encoding & 0x3FF
        if number in _ATTRIBUTE_NAMES:
            yield _ATTRIBUTE_NAMES[number], (offset + 8, code)
        offset += 8 + length * struct.calcsize(code)


def decode(table: bytes) -> dict[str, int]:
    """The table's `energy`, `throttle_bits` and residencies, where it has them. A damaged or unknown one has none."""
    try:
        revision = struct.unpack_from("BB", table, 2)
        layout = dict(_attributes(table)) if revision == _SELF_DESCRIBING else _FIXED_LAYOUTS.get(revision, {})
        fields = {name: (struct.unpack_from(f"<{code}", table, at)[0], code) for name, (at, code) in layout.items()}
    except (struct.error, IndexError):
        return {}
    # The driver fills a field that the GPU lacks with ones.
    return {name: value for name, (value, code) in fields.items() if value != 256 ** struct.calcsize(code) - 1}
