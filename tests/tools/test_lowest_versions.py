import ast
import runpy
import subprocess
import sys

import pytest

from support import ROOT

TOOL = ROOT / "tools/lowest_versions.py"
PROJECT = """
[project]
dependencies = [{}]
[project.optional-dependencies]
test = ["hypothesis", "pytest>=8"]
lint = ["ruff>=0.5"]
"""


def constraints(requirement):
    return runpy.run_path(str(TOOL))["constraints"](PROJECT.format(f'"{requirement}"'))


@pytest.mark.parametrize(
    ("requirement", "pin"),
    [
        ("numpy>=2.0", "numpy==2.0"),
        ("numpy <3, >= 2.0.1", "numpy==2.0.1"),
        ("cuda-core[cu13]~=1.2", "cuda-core==1.2"),
        ("pyarrow>=24; sys_platform == 'win32'", "pyarrow==24; sys_platform == 'win32'"),
    ],
)
def test_dependencies_and_the_tests_bounded_ones_are_pinned(requirement, pin):
    assert constraints(requirement) == [pin, "pytest==8"]


@pytest.mark.parametrize("requirement", ["rich", "rich<20", "rich; python_version >= '3.11'"])
def test_a_dependency_with_no_lowest_version_is_refused(requirement):
    with pytest.raises(SystemExit, match=r"lowest version.*rich"):
        constraints(requirement)


def test_every_package_that_finbench_imports_is_pinned_or_an_extra():
    imported = set()
    for path in (path for folder in ("finbench", "kernels", "reference") for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    pinned = {line.split("==")[0] for line in subprocess.check_output([sys.executable, TOOL], text=True).splitlines()}
    extras = {"cuda", "pynvml", "torch", "jax", "cupy", "cupyx"}
    assert imported - {name.replace("-", "_") for name in pinned} - sys.stdlib_module_names == extras | {"finbench"}
