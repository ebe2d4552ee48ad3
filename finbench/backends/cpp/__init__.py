"""OpenMP, SYCL and HIP: the kernel texts, built into shared libraries by the user's C++ compiler."""

from finbench.backends.cpp import hip, openmp, sycl

MODELS = {each.MODEL.name: each.MODEL for each in (openmp, sycl, hip)}
BACKENDS = (openmp.BACKEND, sycl.BACKEND, hip.BACKEND)
