import pytest

from finbench.backends.context import Kernels
from finbench.backends.program import Build
from finbench.backends.text import TextContext
from support import cli, gpu, problem


class Limited(TextContext):
    """A driver whose limit for a kernel is below its limit for the device."""

    language = "opencl"
    allocate = export = export_stream = span_of = None

    def _build(self, text, shape, options):
        return Kernels(Build("", "", shape=shape), shape.tile, str)

    def _work_group_limit(self, kernel):
        return self.kernel_limit


@pytest.mark.parametrize(("device_limit", "kernel_limit", "fitted"), [(1024, 1024, 128), (96, 96, 64), (256, 48, 32)])
def test_the_work_group_fits_the_kernels_own_limit(device_limit, kernel_limit, fitted):
    backend = Limited(gpu("opencl:0:0", max_work_group_size=device_limit))
    backend.kernel_limit = kernel_limit
    assert (
        backend.compile(
            problem("black-scholes"), problem("black-scholes").benchmark.implementations[0]
        ).build.shape.work_group_size
        == fitted
    )


@pytest.mark.slow
def test_a_damaged_numba_cache_is_harmless(tmp_path):
    line, cache = "run black-scholes --backend numba --size 10", {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    cli(line, env=cache)
    files = list(tmp_path.glob("cache/**/*.nb?"))
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert files
    assert cli(line, env=cache).returncode == 0
