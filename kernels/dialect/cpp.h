// What the dialects of OpenMP and SYCL share: C++17, under the names that the OpenCL dialect defines. With a
// VECTOR_WIDTH over 1, `real`, `word` and `code` are the compiler's own vectors, on which `condition ? a : b` works.
#include <math.h>
#include <stdint.h>
// It must come before the macros.
#ifdef SYCL_LANGUAGE_VERSION
#include <sycl/sycl.hpp>
#endif

#if FP64
typedef double scalar;
typedef int64_t scalar_bits;
#define REAL(literal) literal
#else
typedef float scalar;
typedef int32_t scalar_bits;
#define REAL(literal) literal##f
#endif

#if VECTOR_WIDTH == 1
#define LANES(type)
#define CONVERT(x, type) ((type)(x))
#elif defined(__clang__)
#define LANES(type) __attribute__((ext_vector_type(VECTOR_WIDTH)))
#define CONVERT(x, type) __builtin_convertvector(x, type)
#else
#define LANES(type) __attribute__((vector_size(VECTOR_WIDTH * sizeof(type))))
#define CONVERT(x, type) __builtin_convertvector(x, type)
#endif

typedef uint32_t uint32;
typedef uint64_t uint64;
typedef scalar real LANES(scalar);
typedef scalar_bits real_bits LANES(scalar_bits);
typedef uint32 word LANES(uint32);
typedef int32_t signed_word LANES(int32_t);
typedef uint64 long_word LANES(uint64);
typedef uint8_t code LANES(uint8_t);

#define FUNCTION static inline __attribute__((always_inline))
#define KERNEL_IN(registers) KERNEL
#define GLOBAL
#define LOCAL
#define CONSTANT const
#define COEFFICIENTS static constexpr scalar
#define LOADED_COEFFICIENTS static constexpr scalar
#define RESTRICT __restrict__

#define to_real(x) CONVERT(x, real)
#define to_code(x) CONVERT(to_signed_word(x), code)
#define to_word(x) CONVERT(x, word)
#define to_long_word(x) CONVERT(x, long_word)
#define to_signed_word(x) CONVERT(x, signed_word)
#define as_signed_word(x) __builtin_bit_cast(signed_word, x)
#define as_real(x) __builtin_bit_cast(real, x)
#define as_real_bits(x) __builtin_bit_cast(real_bits, x)
#define as_float(x) __builtin_bit_cast(float, x)
#define as_uint(x) __builtin_bit_cast(uint32, x)
struct uint2 { uint32 x, y; };
#define as_uint2(x) __builtin_bit_cast(uint2, x)

// GCC makes a vector from a number only by arithmetic. Subtracting 0 changes no number, not even -0.
FUNCTION real splat(scalar x) { return x - real{}; }
FUNCTION word splat_word(uint32 x) { return x - word{}; }
FUNCTION real_bits splat_bits(scalar_bits x) { return x - real_bits{}; }

template <typename A, typename B> FUNCTION auto min(A a, B b) { return b < a ? b : a; }
template <typename A, typename B> FUNCTION auto max(A a, B b) { return a < b ? b : a; }
// The compiler fuses this if the device has an instruction for it.
FUNCTION real fused(real a, real b, real c) { return a * b + c; }

#if VECTOR_WIDTH == 1
FUNCTION word lane_indices() { return 0; }
FUNCTION scalar sum_lanes(real x) { return x; }
FUNCTION word carry(word sum, word addend) { return sum < addend; }
#else
FUNCTION word lane_indices() {
    word indices = {};
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) indices[lane] = lane;
    return indices;
}
FUNCTION scalar sum_lanes(real x) {
    scalar sum = 0;
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) sum += x[lane];
    return sum;
}
// A true comparison is -1 in a vector.
FUNCTION word carry(word sum, word addend) { return to_word(-(sum < addend)); }

FUNCTION real sqrt(real x) {
    real roots = {};
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) roots[lane] = sqrt(scalar(x[lane]));
    return roots;
}
FUNCTION real fabs(real x) { return as_real(as_real_bits(x) & ~as_real_bits(splat(-0.0f))); }
FUNCTION real copysign(real x, real y) {
    return as_real(as_real_bits(fabs(x)) | (as_real_bits(y) & as_real_bits(splat(-0.0f))));
}
#endif
#define rsqrt(x) (1 / sqrt(x))
