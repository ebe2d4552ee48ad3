// Normal draws that depend only on the seed, the path and the step.
#include "lib/elementary.h"

// Put this before a loop that calls draw_normals(). In fp64, unrolling also shares the loads of the coefficients.
#if !ON_GPU
#define UNROLL_DRAWS
#elif FP64
#define UNROLL_DRAWS _Pragma("unroll 4")
#else
#define UNROLL_DRAWS _Pragma("unroll 2")
#endif

typedef struct { word x0, x1, x2, x3; } Words;
typedef struct { real z0, z1, z2, z3; } Normals;

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
FUNCTION Words philox(Words c, uint32 key0, uint32 key1) {
#pragma unroll
    for (int round = 0; round < 10; round++) {
        word high0, high2;
        word low0 = multiply_wide(0xD2511F53u, c.x0, &high0);
        word low2 = multiply_wide(0xCD9E8D57u, c.x2, &high2);
        c.x0 = high2 ^ c.x1 ^ key0;
        c.x1 = low2;
        c.x2 = high0 ^ c.x3 ^ key1;
        c.x3 = low0;
        key0 += 0x9E3779B9u;
        key1 += 0xBB67AE85u;
    }
    return c;
}

// Maps a word to (x + 1/2) / 2^32, which is never 0, and in which small values keep their digits.
#define UNIFORM(x) (to_real(x) * REAL(2.3283064365386963e-10) + REAL(1.1641532182693481e-10))

// Box and Muller's pair, R(u0) cos(2 pi u1) and R(u0) sin(2 pi u1). Read as signed, x1 gives the same angle less a
// whole turn, in the range where sine and cosine are most accurate.
#if HAS_ROOTS && FP64
// fp64 throughput limits this version, so integers reduce both arguments, and the factor 2 is folded into the root.
FUNCTION real box_muller(word x0, word x1, real *second) {
    // u is m 2^doublings, with m within a factor sqrt(2) of 1.
    real_bits u = as_real_bits(UNIFORM(x0));
    int doublings = ((int)(u >> 32) - 0x3FE6A09E) >> 20;
    real m = as_real(u - doublings * EXPONENT_ONE), s = (1 - m) * reciprocal(1 + m);
    real radius = times_root(1.4142135623730951, s * log_polynomial(s * s) - doublings * 0.6931471805599453);
    // Subtract the nearest whole number of half turns from the angle. If that number is odd, both signs change.
    real turns = as_signed_word(2 * x1 + 1) * 1.1641532182693481e-10;
    radius = as_real(as_real_bits(radius) ^ (real_bits)((uint64)((x1 + 0x40000000u) & 0x80000000u) << 32));
    *second = radius * (turns * sine_polynomial(turns * turns));
    return radius * cosine_polynomial(turns * turns);
}
#else
FUNCTION real box_muller(word x0, word x1, real *second) {
#if HAS_LOG2
    // The hardware's logarithm can be positive just below 1.
    real radius = root(larger(REAL(-1.3862943611198906) * hardware_log2(UNIFORM(x0)), 0));
#else
    // fp32 can round u to 1, where the logarithm is exactly 0; it is never positive.
    real radius = root(-2 * log_of_ratio(UNIFORM(x0), splat(1)));
#endif
#if HAS_SINCOS
    real angle = to_real(as_signed_word(x1)) * REAL(1.4629180792671596e-9) + REAL(7.314590396335798e-10);
    real sine = hardware_sin(angle), cosine = hardware_cos(angle);
#else
    real sine, cosine = cos_sin_of_turns(UNIFORM(as_signed_word(x1)), &sine);
#endif
    *second = radius * sine;
    return radius * cosine;
}
#endif

// The draws for steps 4 block to 4 block + 3 of path number first + position.
FUNCTION Normals draw_normals(uint64 seed, uint64 first, word position, uint32 block) {
    Words counter;
    counter.x0 = (uint32)first + position;
    counter.x1 = (uint32)(first >> 32) + carry(counter.x0, position);
    counter.x2 = splat_word(block);
    counter.x3 = splat_word(0);
    Words x = philox(counter, (uint32)seed, (uint32)(seed >> 32));
    Normals z;
    z.z0 = box_muller(x.x0, x.x1, &z.z1);
    z.z2 = box_muller(x.x2, x.x3, &z.z3);
    return z;
}
