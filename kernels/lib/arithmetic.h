// Arithmetic whose fastest form depends on the device.

#if HAS_PTX
FUNCTION real fused(real a, real b, real c) { return fma(a, b, c); }

// The 64-bit product's low word, and its high word. Written in C, NVRTC adds a zero to each high word.
FUNCTION word multiply_wide(uint32 a, word b, word *high) {
    word low, upper;
    asm("{ .reg .u64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }" : "=r"(low), "=r"(upper) : "r"(b), "r"(a));
    *high = upper;
    return low;
}
#else
// Fused where the device can do so quickly. OpenCL's fma() is emulated on the others.
FUNCTION real fused(real a, real b, real c) { return a * b + c; }

FUNCTION word multiply_wide(uint32 a, word b, word *high) {
    long_word product = to_long_word(b) * (uint64)a;
    *high = to_word(product >> 32);
    return to_word(product);
}
#endif

// The larger of two numbers. fmax's rule for NaN is free only in a GPU's fp32.
#if VECTOR_WIDTH == 1 && !FP64
FUNCTION real larger(real a, real b) { return fmax(a, b); }
#else
FUNCTION real larger(real a, real b) { return a > b ? a : b; }
#endif
FUNCTION real smaller(real a, real b) { return a < b ? a : b; }

// A polynomial whose `count` terms run from the lowest power up.
FUNCTION real horner(real x, CONSTANT scalar *terms, int count) {
    real sum = terms[count - 1];
#pragma unroll
    for (int k = count - 2; k >= 0; k--) sum = sum * x + terms[k];
    return sum;
}

// total + addend. Kahan's method: the caller adds what rounding `lost` to its next addend.
FUNCTION real add_keeping(real total, real addend, real *lost) {
    real sum = total + addend;
    *lost = addend - (sum - total);
    return sum;
}

// Reciprocal, square root and inverse square root of positive, normal numbers.
// NVIDIA's IEEE versions branch to a slow path for other inputs, which stops loads being issued ahead of them.
#if HAS_PTX && FP64
// The hardware gives about 20 bits, and one third-order step triples that.
FUNCTION real reciprocal(real x) {
    real y;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    real error = 1 - x * y;
    return y + y * (error + error * error);
}
FUNCTION real inverse_root(real x) {
    real y;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    real error = 1 - x * y * y;
    return y + y * error * (REAL(0.5) + REAL(0.375) * error);
}
FUNCTION real root(real x) { return x * inverse_root(x); }
// A constant factor costs nothing here.
FUNCTION real times_root(real factor, real x) {
    real y;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    real guess = x * y, error = 1 - guess * y;
    return guess * (factor + error * (factor * REAL(0.5) + factor * REAL(0.375) * error));
}
#elif HAS_PTX
// Each is within two units in the last place.
FUNCTION real reciprocal(real x) { real y; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION real inverse_root(real x) { real y; asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION real root(real x) { real y; asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
#else
FUNCTION real reciprocal(real x) { return 1 / x; }
FUNCTION real inverse_root(real x) { return rsqrt(x); }
FUNCTION real root(real x) { return sqrt(x); }
#endif
