// The features of NVIDIA's GPUs, in PTX, which NVRTC and NVIDIA's OpenCL compiler both accept.
#define FROM_NVIDIA 2

#if HAS_EXP2 == FROM_NVIDIA
FUNCTION real hardware_exp2(real x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#endif

#if HAS_LOG2 == FROM_NVIDIA
FUNCTION real hardware_log2(real x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#endif

#if HAS_SINCOS == FROM_NVIDIA
FUNCTION real hardware_sin(real x) { asm("sin.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION real hardware_cos(real x) { asm("cos.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#endif

#if HAS_ROOTS == FROM_NVIDIA && FP64
FUNCTION real rough_reciprocal(real x) { asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x)); return x; }
FUNCTION real rough_inverse_root(real x) { asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x)); return x; }
#elif HAS_ROOTS == FROM_NVIDIA
FUNCTION real hardware_reciprocal(real x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION real hardware_inverse_root(real x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION real hardware_root(real x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#endif

#if HAS_SHUFFLE == FROM_NVIDIA
#define is_one_wave() (WORK_GROUP_SIZE == 32)
FUNCTION real shuffle_from(real x, uint32 thread) {
#if FP64
    asm volatile("{ .reg .b32 a, b; mov.b64 {a, b}, %0; shfl.sync.idx.b32 a, a, %1, 31, -1;"
                 "shfl.sync.idx.b32 b, b, %1, 31, -1; mov.b64 %0, {a, b}; }" : "+d"(x) : "r"(thread));
#else
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(thread));
#endif
    return x;
}
#endif

// Given the product in C, NVIDIA's compilers take more than this one instruction. AMD's doesn't.
#if HAS_WIDE_PRODUCT == FROM_NVIDIA
FUNCTION word hardware_wide_product(uint32 a, word b, word *high) {
    word low, upper;
    asm("{ .reg .u64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }" : "=r"(low), "=r"(upper) : "r"(b), "r"(a));
    *high = upper;
    return low;
}
#endif
