"""kernels/port/finbench.h, in ctypes. Opening a port runs its code, so that belongs in a child process."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from finbench.errors import InputError

VERSION = 1
MEMORY_FUNCTIONS = ("allocate", "release", "upload", "download", "fill", "wait")


class CBuffer(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("bytes", c_uint64))


class CParameter(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("text", c_char_p), ("number", c_double))


class CLaunch(ctypes.Structure):
    _fields_ = (
        ("benchmark", c_char_p),
        *((name, c_uint64) for name in ("is_fp64", "seed", "first", "count")),
        ("buffers", POINTER(CBuffer)),
        ("parameters", POINTER(CParameter)),
    )


class CPort(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("threads", c_uint32),
        *((name, c_char_p) for name in ("name", "model", "compiler", "flags", "benchmarks")),
        ("run", CFUNCTYPE(c_char_p, POINTER(CLaunch))),
        ("only", c_char_p),
        ("unavailable", c_char_p),
        ("padding", c_uint64),
        ("gpu", c_char_p),
        ("pci_address", c_char_p),
        ("allocate", CFUNCTYPE(c_void_p, c_size_t)),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("upload", CFUNCTYPE(c_char_p, c_void_p, c_void_p, c_size_t)),
        ("download", CFUNCTYPE(c_char_p, c_void_p, c_void_p, c_size_t)),
        ("fill", CFUNCTYPE(c_char_p, c_void_p, c_int, c_size_t)),
        ("wait", CFUNCTYPE(c_char_p)),
        ("allocate_host", CFUNCTYPE(c_void_p, c_size_t)),
        ("release_host", CFUNCTYPE(None, c_void_p)),
    )


def text_of(value: bytes | None) -> str:
    """A port's text, on one line."""
    words = (value or b"").decode(errors="backslashreplace").split()
    return "".join(each if each.isprintable() else "?" for each in " ".join(words))


def open_port(path: str, threads: int) -> CPort:
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise InputError(f"It doesn't load as a shared library: {str(error).removeprefix(f'{path}: ')}.") from None
    if not hasattr(library, "finbench_open"):
        raise InputError("It isn't a port, since it exports no finbench_open. Include finbench.h, and define that.")
    if not (address := CFUNCTYPE(c_void_p, c_uint32)(("finbench_open", library))(threads)):
        raise InputError("Its finbench_open returned null. To say why it can't run, set `unavailable`.")
    # The version comes first in every version's struct, and nothing else may be read until it is known.
    if (version := c_uint32.from_address(address).value) != VERSION:
        raise InputError(
            f"It was built with version {version} of finbench.h, and this finbench takes version {VERSION}. Build it "
            "again with the header that `finbench source finbench.h` prints."
        )
    return CPort.from_address(address)
