from types import SimpleNamespace

from finbench.backends.opencl import queries
from finbench.backends.opencl.probe import _wavefront_size


def test_on_windows_the_wavefront_size_comes_through_the_loaders_own_library(monkeypatch):
    """On this simulated Windows, as on a real one, a library offers only the functions that it exports itself."""

    def get_device_info(handle, query, size, answer, answer_size):
        answer[0] = {0x4043: 64}[query]
        return 0

    def library(name):
        return SimpleNamespace(**{"clGetDeviceInfo": get_device_info} if name == "OpenCL.dll" else {})

    monkeypatch.setattr(queries, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(queries, "ctypes", SimpleNamespace(**{**vars(queries.ctypes), "CDLL": library}))
    monkeypatch.setattr(queries, "loader_function", queries.loader_function.__wrapped__)
    assert _wavefront_size(SimpleNamespace(extensions="cl_amd_device_attribute_query", int_ptr=1)) == 64
