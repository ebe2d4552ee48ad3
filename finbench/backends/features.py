"""The features that a kernel text may ask for, and who provides each. kernels/lib/features.h describes them."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from finbench.hardware.device import STANDARD, Device, Feature
from finbench.spec import PRECISIONS, Shape

_FP32, _BOTH = ("fp32",), tuple(PRECISIONS)
_ANYONE = ("nvidia", "amd", STANDARD)
# For each feature: its precisions, the files in kernels/features/ that provide it, and a pattern for its functions.
_FEATURES = {
    "exp2": (_FP32, _ANYONE, "hardware_exp2"),
    "log2": (_FP32, _ANYONE, "hardware_log2"),
    "sincos": (_FP32, _ANYONE, "hardware_(sin|cos)"),
    "roots": (_BOTH, _ANYONE, "(hardware|rough)_(reciprocal|inverse_root|root)"),
    "maximum": (("fp64",), ("amd",), "hardware_maximum"),
    "shuffle": (_BOTH, _ANYONE, "shuffle_from"),
    "wide_product": (_BOTH, ("nvidia",), "hardware_wide_product"),
    "matrix": (_BOTH, ("nvidia", "amd"), "hardware_matrix_product"),
}
# Intel's and Apple's GPUs have 128 for a thread. AMD's have 256, but its compiler spills a plan that fills them.
_USUAL_REGISTERS, _REGISTERS = 128, {"nvidia": 256}
NAMES = tuple(_FEATURES)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
# A definition is one line, or ends with a brace at the start of one.
_FUNCTION = re.compile(r"^FUNCTION [^(]*?(\w+)\((?:[^\n]*\} *$|.*?^\})", re.MULTILINE | re.DOTALL)


def without_comments(text: str) -> str:
    return _COMMENT.sub(" ", text)


def offered_by(provider: str) -> Iterator[Feature]:
    for name, (precisions, providers, _) in _FEATURES.items():
        if provider in providers:
            yield from (Feature(name, precision, provider) for precision in precisions)


def candidates(device: Device) -> list[Feature]:
    """What a GPU might earn, with its maker's features ahead of the standard ones that could stand in for them."""
    features = (*offered_by(device.maker or ""), *offered_by(STANDARD))
    return [f for f in features if f.precision in device.precisions and (f.is_native or not device.portable)]


@functools.lru_cache(64)
def _asked_for(text: str) -> set[str]:
    """The features whose functions the kernels call, directly or through other functions."""
    code, bodies = without_comments(text), defaultdict[str, str](str)
    for function in _FUNCTION.finditer(code):
        bodies[function[1]] += function[0]
    reached: set[str] = set()
    calling = _FUNCTION.sub("", code)
    while called := set(re.findall(r"\w+", calling)) - reached:
        reached |= called
        calling = " ".join(bodies[name] for name in called)
    return {name for name, (*_, calls) in _FEATURES.items() if re.search(rf"\b{calls}\b", " ".join(reached))}


def used(text: str, features: Iterable[Feature], shape: Shape, wave_size: int) -> tuple[Feature, ...]:
    """The features that the text gets. None works on vectors.

    A shuffle reaches only the threads of one wave, and a matrix product divides its tile between two waves or more.
    """
    names = _asked_for(text) if shape.vector_width == 1 else set()
    if shape.work_group_size != wave_size:
        names = names - {"shuffle"}
    if shape.work_group_size < 2 * wave_size:
        names = names - {"matrix"}
    return tuple(feature for feature in features if feature.name in names)


def registers(features: Iterable[Feature]) -> int:
    """The 32-bit registers that a thread's arrays may be planned for, with these features."""
    return max((_REGISTERS.get(feature.provider, _USUAL_REGISTERS) for feature in features), default=_USUAL_REGISTERS)


def macros(text: str, features: Iterable[Feature]) -> dict[str, str]:
    """For each feature that the text asks for: its provider among these, or 0."""
    providers = {feature.name: f"FROM_{feature.provider.upper()}" for feature in features}
    return {f"HAS_{name.upper()}": providers.get(name, "0") for name in _FEATURES if name in _asked_for(text)}
