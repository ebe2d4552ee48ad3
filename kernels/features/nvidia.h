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

// Tensor cores have had these types since sm_80.
#if HAS_MATRIX == FROM_NVIDIA && defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#undef HAS_MATRIX
#define HAS_MATRIX 0
#endif

#if HAS_MATRIX == FROM_NVIDIA
#define MATRIX_LINES 8
#define MATRIX_DEPTHS (FP64 ? 1 : 2)
#define matrix_line() (thread_index() % 32 / 4)
#define matrix_depth() (thread_index() % 4)
#define matrix_result_line(n) (2 * matrix_depth() + (n))
#if FP64
FUNCTION void hardware_matrix_product(const real *a, const real *b, const real *column, real *a_sums, real *b_sums) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
                 "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#else
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
#endif
                 : "+d"(a_sums[0]), "+d"(a_sums[1]), "+d"(b_sums[0]), "+d"(b_sums[1])
                 : "d"(a[0]), "d"(b[0]), "d"(column[0]));
}
#else
// TF32 has 11 of fp32's 24 bits, so a number is split into its nearest TF32 and the rest. Three of the parts' four
// products make up nearly all of fp32's digits (Ootomo and Yokota, 2022).
FUNCTION uint32 tf32_part(real x, int is_rest) {
    uint32 nearest = (as_uint(x) + 0x1000u) & 0xFFFFE000u;
    return is_rest ? as_uint(x - as_float(nearest)) : nearest;
}
// A tensor core rounds its sums towards zero, which would bias a long sum. So each short one starts at zero.
FUNCTION void hardware_matrix_product(const real *a, const real *b, const real *column, real *a_sums, real *b_sums) {
    real sums[4] = {0, 0, 0, 0};
#pragma unroll
    for (int n = 0; n < 3; n++) {
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(tf32_part(a[0], n == 0)), "r"(tf32_part(b[0], n == 0)), "r"(tf32_part(a[1], n == 0)),
                       "r"(tf32_part(b[1], n == 0)), "r"(tf32_part(column[0], n == 1)),
                       "r"(tf32_part(column[1], n == 1)));
    }
    a_sums[0] += sums[0], a_sums[1] += sums[1], b_sums[0] += sums[2], b_sums[1] += sums[3];
}
#endif
#endif
