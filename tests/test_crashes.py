import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import TESTS


@pytest.mark.slow
def test_a_crash_fails_its_own_test_and_the_rest_still_run():
    for name in ("conftest.py", "support.py"):
        shutil.copy(TESTS / name, name)
    Path("test_it.py").write_text("import os\ndef test_crash(): os.abort()\ndef test_after(): assert os.getpid()\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    result = subprocess.run(
        [sys.executable, "-m", "pytest"], env=environment, capture_output=True, text=True, check=False
    )
    assert "1 failed, 1 passed" in result.stdout
