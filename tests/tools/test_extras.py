import runpy

import pytest

from support import ROOT


@pytest.mark.parametrize(
    ("report", "extra"),
    [
        ("580.178.04, 9.0\n", "cuda13"),
        ("580.178.04, 12.0\n580.178.04, 7.0\n", "cuda12"),
        ("535.54.03, 8.0\n", "cuda12"),
        ("470.82, 3.7\n", None),
        ("No devices were found\n", None),
        ("", None),
    ],
)
def test_make_picks_the_cuda_extra_that_the_driver_and_cards_allow(report, extra):
    assert runpy.run_path(str(ROOT / "tools/extras.py"))["cuda_extra"](report) == extra
