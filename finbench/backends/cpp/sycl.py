"""SYCL, through DPC++."""

import re

from finbench.backends.cpp.model import Model

_LOCAL_ARRAYS = re.compile(r"\bLOCAL_ARRAY (\w+(?: \w+)*) (\w+\[[^;]*\]);")


def _with_local_arrays(body: str) -> str:
    """SYCL gets local memory from a call, so its macro must be given each array's type, name and length."""

    def calls(declaration: re.Match[str]) -> str:
        arrays = re.findall(r"(\w+)\[(.*?)\]\s*(?:,|$)", declaration[2], re.DOTALL)
        return " ".join(f"LOCAL_ARRAY({declaration[1]}, {name}, {length});" for name, length in arrays)

    return _LOCAL_ARRAYS.sub(calls, body)


MODEL = Model(
    name="sycl",
    title="SYCL",
    usual_compilers=lambda: ("icpx",),
    advice="Install Intel's oneAPI DPC++ compiler and source its setvars.sh, or take it from conda-forge:",
    commands=("conda install -c conda-forge dpcpp_linux-64",),
    flags=lambda compiler, architecture: ("-fsycl",),
)
BACKEND = MODEL.backend(
    text_marker="sycl::",
    has_vectors=True,
    rewrite=_with_local_arrays,
    variables=("ONEAPI_DEVICE_SELECTOR", "SYCL_*", "DPCPP_*", "UR_*"),
    compiler_variables={None: ("SYCL_PROGRAM_*_OPTIONS", "CL_CONFIG_*", "IGC_*")},
    recorded_variables=("ONEAPI_DEVICE_SELECTOR", "SYCL_PROGRAM_*_OPTIONS", "DPCPP_CPU_*"),
    thread_variables=lambda device, threads: {"DPCPP_CPU_NUM_CUS": str(threads)} if device.type == "cpu" else {},
)
