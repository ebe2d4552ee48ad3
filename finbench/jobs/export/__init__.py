"""`finbench export`: one case as a CMake project that needs no Python."""
