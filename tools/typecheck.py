"""Run mypy on the source. It can't follow setuptools' folder mapping, so it gets links in the installed shape."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "finbench")
        package.mkdir()
        for source in (*(ROOT / "finbench").iterdir(), ROOT / "kernels", ROOT / "reference"):
            (package / source.name).symlink_to(source)
        Path(folder, "peers").symlink_to(ROOT / "peers")
        Path(folder, "finbench_digital").symlink_to(ROOT / "examples/plugin/finbench_digital")
        settings = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache"]
        command = [
            sys.executable,
            "-m",
            "mypy",
            *settings,
            "finbench",
            "peers",
            "finbench_digital",
            *sorted(ROOT.glob("tools/*.py")),
        ]
        return subprocess.run(list(map(str, command)), cwd=folder, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
