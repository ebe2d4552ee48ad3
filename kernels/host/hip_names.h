// HIP's host calls are CUDA's under another prefix, so GPU(Malloc) names either. nvcc builds for NVIDIA's GPUs.
#ifndef GPU
#include <stdexcept>

#ifdef __NVCC__
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#else
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#endif

inline void check(GPU(Error_t) status) {
    if (status != GPU(Success)) throw std::runtime_error(GPU(GetErrorName)(status));
}
#endif
