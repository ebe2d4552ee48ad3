"""What the adapters need to know about Python code: a hash for the record, and the arguments that it takes."""

import inspect
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from finbench.backends.source import text_hash
from finbench.errors import InputError
from finbench.modules import file_stamp

_OUR_FUNCTIONS = "finbench.kernels.arrays"


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def package_hash(package: str) -> str:
    """A hash of all the Python source in a package."""
    files = sorted((file for file in resources.files(package).iterdir() if file.name.endswith(".py")), key=str)
    return text_hash("".join(file.read_text(encoding="utf-8") for file in files))


def hash_of(function: Callable[..., Any]) -> str:
    """A hash of the file that holds the function; or, if it is one of finbench's, of all that it may call."""
    function = getattr(function, "func", function)
    if getattr(function, "__module__", "").startswith(_OUR_FUNCTIONS):
        return package_hash(_OUR_FUNCTIONS)
    try:
        return file_stamp(Path(inspect.getfile(function)))
    except (OSError, TypeError):
        return text_hash(name_of(function))


def keywords_for(function: Callable[..., Any], offered: Mapping[str, Any], role: str) -> dict[str, Any]:
    """The offered arguments that the function names. `role` is what an error calls the function."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(offered)
    if unknown := [name for name, p in parameters.items() if name not in offered and p.default is p.empty]:
        raise InputError(f"The {role} takes {', '.join(unknown)}, but can be given only {', '.join(offered)}.")
    return {name: value for name, value in offered.items() if name in parameters}
