"""Who made a GPU, and which runtime offers it, from the names that drivers report."""

import re

MAKERS = {"amd": "AMD", "nvidia": "NVIDIA", "intel": "Intel", "apple": "Apple"}
PCI_VENDORS = {0x1002: "amd", 0x10DE: "nvidia", 0x8086: "intel"}
_MAKER_WORDS = {
    "amd": r"\bamd\b|advanced micro devices|radeon",
    "nvidia": r"nvidia|geforce",
    "intel": r"\bintel\b",
    "apple": r"\bapple\b",
}

_RUNTIME_WORDS = {
    "pocl": r"portable computing language",
    "rocm": r"amd accelerated parallel processing",
    "rusticl": r"rusticl",
    "clover": r"clover",
    "oclgrind": r"oclgrind",
    "nvidia": r"nvidia cuda",
    "intel": r"^intel",
    "apple": r"^apple",
}
# The runtimes that `--platform` names. The others share their maker's name, which means the maker's GPUs.
NAMED_RUNTIMES = tuple(runtime for runtime in _RUNTIME_WORDS if runtime not in MAKERS)
OWN_RUNTIME = {"amd": "rocm", "nvidia": "nvidia", "intel": "intel", "apple": "apple"}


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((key for key, pattern in patterns.items() if re.search(pattern, text, re.IGNORECASE)), None)


def gpu_maker(vendor_id: int, vendor: str, name: str) -> str | None:
    """A GPU's maker. It isn't for CPUs, which turn up with any maker's id and with "Radeon" in their names."""
    return PCI_VENDORS.get(vendor_id) or _first_match(_MAKER_WORDS, vendor) or _first_match(_MAKER_WORDS, name)


def runtime_of(platform: str) -> str | None:
    return _first_match(_RUNTIME_WORDS, platform)
