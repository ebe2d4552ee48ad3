"""Calling a model's host code, which kernels/host/runtime.h declares. This loads a driver, so it belongs in a child."""

import ctypes
import functools
from collections import defaultdict
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from finbench.backends.cpp.building import build, runtime_source
from finbench.backends.cpp.model import Model
from finbench.errors import DeviceError
from finbench.hardware.device import Compiler


class CStep(ctypes.Structure):
    _fields_ = (("entry", c_void_p), ("groups", c_uint), ("arguments", c_char_p))


_TELL = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_char_p)
_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "devices": (_TELL,),
    "open": (c_int, POINTER(c_int)),
    "free_bytes": (POINTER(c_size_t),),
    "allocate": (c_size_t, c_int, POINTER(c_void_p)),
    "release": (c_void_p, c_int),
    "new_queue": (POINTER(c_void_p),),
    "finish": (c_void_p,),
    "copy": (c_void_p, c_void_p, c_void_p, c_size_t),
    "fill": (c_void_p, c_void_p, c_int, c_size_t),
    "start": (c_void_p, POINTER(CStep), c_size_t, POINTER(c_void_p)),
    "seconds": (c_void_p, POINTER(c_double)),
    "forget": (c_void_p,),
}


class Runtime:
    def __init__(self, model: Model, compiler: Compiler) -> None:
        library = build(model, compiler, runtime_source(model), f"{model.title}'s host code")
        self._title, self._functions = model.title, {}
        for name, parameters in _PARAMETERS.items():
            self._functions[name] = ctypes.CFUNCTYPE(c_char_p, *parameters)((f"finbench_{name}", library))

    def call(self, name: str, *arguments: object) -> None:
        if error := self._functions[name](*arguments):
            raise DeviceError(f"{self._title} reported {error.decode(errors='replace').rstrip('.')}.")

    def ask(self, name: str, *arguments: object, start: int = 0) -> Any:
        """Call a function whose last parameter points to its answer."""
        answer = _PARAMETERS[name][-1]._type_(start)
        self.call(name, *arguments, answer)
        return answer.value

    def devices(self) -> list[dict[str, str]]:
        """Each device's facts, by their names in kernels/host/facts.h."""
        found = defaultdict[int, dict[str, str]](dict)

        def tell(number: int, name: bytes, value: bytes) -> None:
            found[number][name.decode()] = value.decode(errors="replace").strip()

        self.call("devices", _TELL(tell))
        return list(found.values())


runtime_of = functools.cache(Runtime)
