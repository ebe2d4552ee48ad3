"""Print a pip constraints file that holds each dependency, and each of the tests', at its lowest declared version."""

import re
import sys
import tomllib
from pathlib import Path

_PYPROJECT = Path(__file__).resolve().parent.parent / "pyproject.toml"


def pin(requirement: str) -> str | None:
    """`numpy>=2.0,<3` becomes `numpy==2.0`, or None with no lower bound. pip takes markers here, but no extras."""
    versions, semicolon, marker = requirement.partition(";")
    found = re.match(r"\s*([\w.-]+).*?(?:>=|~=|==)\s*([\w.!]+)", versions)
    return f"{found[1]}=={found[2]}{semicolon}{marker}" if found else None


def constraints(pyproject: str) -> list[str]:
    project = tomllib.loads(pyproject)["project"]
    if unbounded := [requirement for requirement in project["dependencies"] if not pin(requirement)]:
        sys.exit(f"Give a lowest version, with >=, to: {', '.join(unbounded)}.")
    return [line for line in map(pin, project["dependencies"] + project["optional-dependencies"]["test"]) if line]


if __name__ == "__main__":
    print(*constraints(_PYPROJECT.read_text(encoding="utf-8")), sep="\n")
