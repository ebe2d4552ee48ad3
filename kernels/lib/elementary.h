// Exponential, logarithm, sine and cosine in plain arithmetic, with no branch.
// A driver's own versions may not vectorise, and the hardware's keep too few digits for a single price.
#include "lib/arithmetic.h"
#include "lib/polynomials.h"

#if FP64
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define ROUNDER 6755399441055744.0
#define LN2_HIGH 6.93147180369123816490e-01
#define LN2_LOW 1.90821492927058770002e-10
#define EXP_LOWEST -708.0
#define EXP_HIGHEST 709.0
#define TINY 1e-280
#define EPSILON 2.220446049250313e-16
#else
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define ROUNDER 12582912.0f
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f
#define EXP_LOWEST -87.0f
#define EXP_HIGHEST 88.0f
#define TINY 1e-30f
#define EPSILON 1.1920929e-7f
#endif
#define EXPONENT_ONE ((scalar_bits)1 << FRACTION_BITS)
#define NOT_A_NUMBER as_real(splat_bits(EXPONENT_ONE * (2 * EXPONENT_BIAS + 1) + EXPONENT_ONE / 2))

// Returns e^(a b), or 0 if a b is below EXP_LOWEST, or infinity if it is above EXP_HIGHEST.
// Passing the factors separately lets a fused multiply-add keep the digits that rounding a b would lose.
FUNCTION real exp_of_product(real a, real b) {
    real x = a * b;
    // Adding ROUNDER, 1.5 * 2^FRACTION_BITS, leaves the nearest integer in the low bits.
    real shifted = x * REAL(1.4426950408889634) + (ROUNDER + EXPONENT_BIAS);
    real doublings = shifted - (ROUNDER + EXPONENT_BIAS);
    real whole = doublings * -LN2_HIGH;
    real rest = fused(a, b, whole) - doublings * LN2_LOW;
    real power = as_real(as_real_bits(shifted) << FRACTION_BITS);
    real value = (1 + rest * exp_polynomial(rest)) * power;
    value = x > EXP_HIGHEST ? as_real(splat_bits(EXPONENT_ONE * (2 * EXPONENT_BIAS + 1))) : value;
    return x < EXP_LOWEST ? splat(0) : value;
}

// Returns e^x - 1, as C's expm1 does, with full relative accuracy near 0.
FUNCTION real exp_less_one(real x) {
    return fabs(x) < REAL(0.35) ? x * exp_polynomial(x) : exp_of_product(x, splat(1)) - 1;
}

// Returns ln(a / b), for positive, normal a and b. The quotient is never formed, so a near b loses no digits.
FUNCTION real log_of_ratio(real a, real b) {
    // Bit patterns are logarithms to within 0.09 of a doubling, so `near` is within a factor 1.51 of a.
    real_bits gap = (as_real_bits(a) - as_real_bits(b) + EXPONENT_ONE / 2) & -EXPONENT_ONE;
    real near = as_real(as_real_bits(b) + gap);
    real doublings = to_real(to_signed_word(gap >> FRACTION_BITS));
    real s = (a - near) * reciprocal(a + near);
    return doublings * REAL(0.6931471805599453) + s * log_polynomial(s * s);
}

// Returns the cosine of 2 pi turns, and writes its sine to `sine`, for turns in [-1/2, 1/2].
FUNCTION real cos_sin_of_turns(real turns, real *sine) {
    real complement = REAL(0.25) - fabs(turns);
    real square = complement * complement;
    *sine = copysign(cosine_polynomial(square), turns);
    return complement * sine_polynomial(square);
}
