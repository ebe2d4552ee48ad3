import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import codegen
from numba.core.cpu import CPUContext

from finbench.backends.numba.vectors import use_whole_registers
from finbench.kernels.numba.binomial import four_rows
from support import cli, saved_details

HAS_AVX512 = "+avx512f" in codegen.get_host_cpu_features().split(",")
needs_avx512 = pytest.mark.skipif(not HAS_AVX512, reason="no AVX-512")
WIDE = "prefer-vector-width=512"


@pytest.mark.parametrize(
    ("host", "given", "expected"),
    [
        ("+avx2,+avx512f", {}, "+avx2,+avx512f,-prefer-256-bit"),
        ("+avx2,-avx512f", {}, None),
        ("+neon", {}, None),
        ("+avx2,+avx512f", {"CPU_NAME": "haswell"}, None),
        ("+avx2,+avx512f", {"CPU_FEATURES": "+sse2"}, "+sse2"),
    ],
)
def test_only_a_cpu_with_avx512_that_the_user_has_not_described_is_changed(monkeypatch, host, given, expected):
    monkeypatch.setattr(codegen, "get_host_cpu_features", lambda: host)
    for name in ("CPU_NAME", "CPU_FEATURES"):
        monkeypatch.setattr(numba.config, name, given.get(name))
    monkeypatch.setattr(CPUContext, "get_preferred_array_alignment", CPUContext.get_preferred_array_alignment)
    use_whole_registers()
    assert expected == numba.config.CPU_FEATURES


@needs_avx512
def test_a_loop_then_uses_whole_registers():
    def double(values):
        for i in range(values.size):
            values[i] *= values[i]

    compiled = numba.njit("void(float32[::1])")(double)
    assert "fmul <16 x float>" in compiled.inspect_llvm(compiled.signatures[0])


@needs_avx512
def test_a_kernels_own_arrays_are_then_aligned_to_whole_registers():
    arrays = numba.njit(lambda: [np.empty(size, np.float32) for size in range(1, 100)])()
    assert {array.ctypes.data % 64 for array in arrays} == {0}


@needs_avx512
def test_a_record_gives_the_width_and_a_plugin_that_compiles_first_does_not_change_it():
    Path("early.py").write_text("import numba\n\nnumba.njit('int64(int64)')(lambda x: x)\nBENCHMARKS = []\n")
    cli("run black-scholes --backend numba --size 10 --plugin early.py --results wide")
    cli("run black-scholes --backend numba --size 10 --results own", env={"NUMBA_CPU_NAME": "generic"})
    assert [WIDE in saved_details(folder)[0]["build_options"] for folder in ("wide", "own")] == [True, False]


def test_pricing_in_a_users_process_leaves_numbas_settings_alone():
    code = (
        "import finbench, numba; "
        "finbench.price('black-scholes', type='call', spot=1, strike=1, expiry=1, rate=0, volatility=0.2, "
        "backend='numba'); print(numba.config.CPU_FEATURES)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "None\n"


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("nodes", [1, 1024, 1025])
def test_a_trees_rows_are_at_different_places_in_their_pages(real, nodes):
    rows = four_rows(np.empty(1, real), nodes)
    assert (rows.shape[1] >= nodes, len({row.ctypes.data % 4096 for row in rows})) == (True, 4)
