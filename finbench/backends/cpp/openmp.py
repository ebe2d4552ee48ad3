"""OpenMP, on the CPU."""

from finbench.backends.cpp.model import Model

MODEL = Model(
    name="openmp",
    title="OpenMP",
    usual_compilers=lambda: ("g++", "clang++", "icpx", "c++"),
    advice="Install GCC 11 or later, or Clang 15 or later with its OpenMP library. On Debian or Ubuntu:",
    commands=("sudo apt install g++", "sudo apt install clang libomp-dev"),
    flags=lambda compiler, architecture: ("-fopenmp", "-march=native"),
    is_on_host=True,
)
BACKEND = MODEL.backend(
    text_marker="#pragma omp",
    has_vectors=True,
    variables=("OMP_*", "GOMP_*", "KMP_*"),
    recorded_variables=(
        *("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY"),
        *("GOMP_CPU_AFFINITY", "GOMP_SPINCOUNT", "KMP_AFFINITY", "KMP_BLOCKTIME"),
    ),
)
