"""A CPU's name and maker, from the text of Linux's /proc/cpuinfo, whose fields differ between architectures."""

import re

# An Arm core gives only the numbers in its MIDR register. Their names are as in util-linux's lscpu.
_IMPLEMENTERS = {
    **{0x41: "Arm", 0x43: "Cavium", 0x46: "Fujitsu", 0x48: "HiSilicon", 0x4E: "NVIDIA", 0x51: "Qualcomm"},
    **{0x61: "Apple", 0x6D: "Microsoft", 0xC0: "Ampere"},
}
_ARM_PARTS = {
    **{0xD03: "Cortex-A53", 0xD05: "Cortex-A55", 0xD07: "Cortex-A57", 0xD08: "Cortex-A72", 0xD0B: "Cortex-A76"},
    **{0xD41: "Cortex-A78", 0xD42: "Cortex-A78AE", 0xD81: "Cortex-A720", 0xD85: "Cortex-X925", 0xD87: "Cortex-A725"},
    **{0xD0C: "Neoverse-N1", 0xD49: "Neoverse-N2", 0xD8E: "Neoverse-N3"},
    **{0xD40: "Neoverse-V1", 0xD4F: "Neoverse-V2", 0xD83: "Neoverse-V3AE", 0xD84: "Neoverse-V3"},
}
_CORES = {
    **{(0x41, part): f"Arm {name}" for part, name in _ARM_PARTS.items()},
    **{(0x43, 0x0AF): "Cavium ThunderX2", (0xC0, 0xAC3): "Ampere-1", (0xC0, 0xAC4): "Ampere-1a"},
}
# Grace has the same cores as Graviton4 and Axion, and its firmware's id for the chip tells it apart.
_CHIPS = {"jep106:036b:0241": "NVIDIA Grace"}


def _values(cpuinfo: str, field: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"^{field}[ \t]*:(.+)$", cpuinfo, re.MULTILINE)]


def _arm_cores(cpuinfo: str) -> list[tuple[int, int]]:
    """Each kind of core's implementer and part, once."""
    pairs = zip(_values(cpuinfo, "CPU implementer"), _values(cpuinfo, "CPU part"), strict=False)
    return sorted({(int(implementer, 16), int(part, 16)) for implementer, part in pairs})


def _implementer_name(implementer: int) -> str:
    return _IMPLEMENTERS.get(implementer, f"implementer {implementer:#04x}")


def name_in(cpuinfo: str, soc_id: str) -> str:
    """The CPU's name in /proc/cpuinfo's text, or nothing. An Arm CPU's `model name` is only the architecture's."""
    if cores := _arm_cores(cpuinfo):
        names = " + ".join(_CORES.get(core, f"{_implementer_name(core[0])} part {core[1]:#05x}") for core in cores)
        return f"{_CHIPS[soc_id]} ({names})" if soc_id in _CHIPS else names
    # The fields of x86, POWER and RISC-V.
    return next((name for field in ("model name", "cpu", "uarch") for name in _values(cpuinfo, field)), "")


def vendor_in(cpuinfo: str) -> str:
    implementers = (_implementer_name(implementer) for implementer, _ in _arm_cores(cpuinfo))
    return next(iter([*_values(cpuinfo, "vendor_id"), *implementers]), "")
