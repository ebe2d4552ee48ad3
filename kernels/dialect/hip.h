// HIP, which is the CUDA dialect with a launch. nvcc compiles it too.
#include "host/hip_launch.h"
#include "dialect/cuda.h"

#ifndef __NVCC__
// On AMD's GPUs the second bound counts waves, not blocks, so the compiler is left to choose the registers.
#undef KERNEL
#undef KERNEL_IN
#define KERNEL extern "C" __global__ void __launch_bounds__(WORK_GROUP_SIZE)
#define KERNEL_IN(registers) KERNEL
#endif
