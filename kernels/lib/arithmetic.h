// Arithmetic whose fastest form depends on the device.
#include "lib/features.h"

// Returns the low word of the 64-bit product, and writes its high word to `high`.
FUNCTION word multiply_wide(uint32 a, word b, word *high) {
#if HAS_WIDE_PRODUCT
    return hardware_wide_product(a, b, high);
#elif ON_GPU
    // Given shifts, some compilers keep the words in 64 bits, and multiply their zeros too.
    uint2 words = as_uint2((uint64)a * b);
    *high = words.y;
    return words.x;
#else
    long_word product = to_long_word(b) * (uint64)a;
    *high = to_word(product >> 32);
    return to_word(product);
#endif
}

// The larger of two numbers. fmax's rule for NaN is free in any GPU's fp32, but elsewhere it may cost more.
#if HAS_MAXIMUM
FUNCTION real larger(real a, real b) { return hardware_maximum(a, b); }
#elif VECTOR_WIDTH == 1 && !FP64
FUNCTION real larger(real a, real b) { return fmax(a, b); }
#else
FUNCTION real larger(real a, real b) { return a > b ? a : b; }
#endif
FUNCTION real smaller(real a, real b) { return a < b ? a : b; }

// Evaluates a polynomial whose `count` terms run from the lowest power up.
FUNCTION real horner(real x, CONSTANT scalar *terms, int count) {
    real sum = splat(terms[count - 1]);
#pragma unroll
    for (int k = count - 2; k >= 0; k--) sum = sum * x + terms[k];
    return sum;
}

// One step of Kahan summation. It returns total + addend, and writes the rounding error to `lost`, which the caller
// adds to its next addend.
FUNCTION real add_keeping(real total, real addend, real *lost) {
    real sum = total + addend;
    *lost = addend - (sum - total);
    return sum;
}

// Reciprocal, square root and inverse square root of positive, normal numbers.
// A GPU's correctly rounded versions are long sequences, with slow paths that stop loads being issued ahead of them.
#if HAS_ROOTS && FP64
// The hardware gives about 20 bits, and one third-order step triples that.
FUNCTION real reciprocal(real x) {
    real y = rough_reciprocal(x), error = 1 - x * y;
    return y + y * (error + error * error);
}
FUNCTION real inverse_root(real x) {
    real y = rough_inverse_root(x), error = 1 - x * y * y;
    return y + y * error * (REAL(0.5) + REAL(0.375) * error);
}
FUNCTION real root(real x) { return x * inverse_root(x); }
// Returns factor * sqrt(x). A constant factor costs nothing, because it folds into the last step's constants.
FUNCTION real times_root(real factor, real x) {
    real y = rough_inverse_root(x), guess = x * y, error = 1 - guess * y;
    return guess * (factor + error * (factor * REAL(0.5) + factor * REAL(0.375) * error));
}
#elif HAS_ROOTS
FUNCTION real reciprocal(real x) { return hardware_reciprocal(x); }
FUNCTION real inverse_root(real x) { return hardware_inverse_root(x); }
FUNCTION real root(real x) { return hardware_root(x); }
#else
FUNCTION real reciprocal(real x) { return 1 / x; }
FUNCTION real inverse_root(real x) { return rsqrt(x); }
FUNCTION real root(real x) { return sqrt(x); }
#endif
