// OpenCL C 1.2. `real`, `word` and `code` hold VECTOR_WIDTH items: one on a GPU, a SIMD register's worth on a CPU.
// `condition ? a : b` works on either, so kernels select where plain C would branch.
#pragma OPENCL FP_CONTRACT ON

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SCALAR double
#define SCALAR_BITS long
#define REAL(literal) literal
#else
#define SCALAR float
#define SCALAR_BITS int
#define REAL(literal) literal##f
#endif

#if VECTOR_WIDTH == 1
#define LANES(type) type
#else
#define LANES(type) JOIN(type, VECTOR_WIDTH)
#endif

typedef uint uint32;
typedef ulong uint64;
typedef SCALAR scalar;
typedef SCALAR_BITS scalar_bits;
typedef LANES(SCALAR) real;
typedef LANES(SCALAR_BITS) real_bits;
typedef LANES(uint) word;
typedef LANES(int) signed_word;
typedef LANES(ulong) long_word;
typedef LANES(uchar) code;

#define KERNEL_ATTRIBUTES
#define KERNEL __kernel __attribute__((reqd_work_group_size(WORK_GROUP_SIZE, 1, 1))) KERNEL_ATTRIBUTES void
#define KERNEL_IN(registers) KERNEL
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define CONSTANT __constant
#define COEFFICIENTS __constant scalar
#define LOADED_COEFFICIENTS __constant scalar
#define LOCAL_ARRAY __local
#define RESTRICT restrict

#define group_index() ((uint32)get_group_id(0))
#define thread_index() ((uint32)get_local_id(0))
#if WORK_GROUP_SIZE == 1
// There is no thread to wait for, and PoCL 7 compiles binomial's nested barriers into a loop that never ends.
#define group_barrier() ((void)0)
#define local_barrier() ((void)0)
#else
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// This orders only local memory, so it leaves loads in flight and caches as they are.
#define local_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#endif

// These put one number in every lane. A cast does that too, in every dialect but GCC's.
#define splat(x) ((real)(x))
#define splat_word(x) ((word)(x))
#define splat_bits(x) ((real_bits)(x))
#define to_real(x) JOIN(convert_, LANES(SCALAR))(x)
#define to_code(x) JOIN(convert_, LANES(uchar))(to_signed_word(x))
#define to_word(x) JOIN(convert_, LANES(uint))(x)
#define to_long_word(x) JOIN(convert_, LANES(ulong))(x)
#define to_signed_word(x) JOIN(convert_, LANES(int))(x)
#define as_signed_word(x) JOIN(as_, LANES(int))(x)
#define as_real(x) JOIN(as_, LANES(SCALAR))(x)
#define as_real_bits(x) JOIN(as_, LANES(SCALAR_BITS))(x)

// ON_GPU is 1 if the code is for a GPU's threads, which keep the arrays of unrolled loops in registers.
#if VECTOR_WIDTH == 1 && !defined(__x86_64__) && !defined(__aarch64__)
#define ON_GPU 1
#else
#define ON_GPU 0
#endif

// The compiler fuses this if the device has an instruction for it. Other devices would emulate OpenCL's fma().
FUNCTION real fused(real a, real b, real c) { return a * b + c; }

#if VECTOR_WIDTH == 1
#define UNROLL_ITEMS _Pragma("unroll")
FUNCTION word lane_indices(void) { return 0; }
FUNCTION scalar sum_lanes(real x) { return x; }
FUNCTION word carry(word sum, word addend) { return sum < addend; }
#else
#define UNROLL_ITEMS
__constant uint lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
FUNCTION word lane_indices(void) { return JOIN(vload, VECTOR_WIDTH)(0, lane_numbers); }
FUNCTION scalar sum_lanes(real x) {
    scalar lanes[VECTOR_WIDTH], sum = 0;
    JOIN(vstore, VECTOR_WIDTH)(x, 0, lanes);
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) sum += lanes[lane];
    return sum;
}
// A true comparison is -1 in a vector.
FUNCTION word carry(word sum, word addend) { return JOIN(as_, LANES(uint))(-(sum < addend)); }
#endif
