// Complex numbers, and their functions in plain arithmetic with no branch.
#include "lib/arctangent_polynomial.h"
#include "lib/elementary.h"

#define PI REAL(3.141592653589793)

#if ON_GPU
// A GPU loads both parts with one instruction if the pair is aligned.
typedef struct __attribute__((aligned(2 * sizeof(real)))) { real re, im; } Complex;
#else
typedef struct { real re, im; } Complex;
#endif

FUNCTION Complex complex_of(real re, real im) {
    Complex z = {re, im};
    return z;
}

FUNCTION Complex plus(Complex a, Complex b) { return complex_of(a.re + b.re, a.im + b.im); }
FUNCTION Complex minus(Complex a, Complex b) { return complex_of(a.re - b.re, a.im - b.im); }
FUNCTION Complex scaled(Complex z, real factor) { return complex_of(z.re * factor, z.im * factor); }

FUNCTION Complex times(Complex a, Complex b) {
    return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// Returns a x + b y.
FUNCTION Complex combined(real a, Complex x, real b, Complex y) { return plus(scaled(x, a), scaled(y, b)); }

FUNCTION Complex complex_inverse(Complex z) {
    return scaled(complex_of(z.re, -z.im), reciprocal(z.re * z.re + z.im * z.im));
}

// The square root of a number whose real part is positive.
FUNCTION Complex complex_root(Complex z) {
    real square = REAL(0.5) * (root(z.re * z.re + z.im * z.im) + z.re);
    return scaled(complex_of(square, REAL(0.5) * z.im), inverse_root(square));
}

// Returns e^(2 pi i turns).
FUNCTION Complex rotation(real turns) {
    real whole = (turns + ROUNDER) - ROUNDER, sine, cosine = cos_sin_of_turns(turns - whole, &sine);
    return complex_of(cosine, sine);
}

// Returns e^x, or e^-50 if that is more. Its products then stay clear of denormals, which are slow on some CPUs.
FUNCTION real floored_exp(real x) { return exp_of_product(larger(x, splat(-50)), splat(1)); }

FUNCTION Complex complex_exp(Complex z) { return scaled(rotation(z.im * (REAL(0.5) / PI)), floored_exp(z.re)); }

// The angle of a number that isn't 0, from -pi to pi. Reflections and an eighth of a turn bring it within pi / 8 of 0.
FUNCTION real angle_of(Complex z) {
    real low = smaller(fabs(z.re), fabs(z.im)), high = larger(fabs(z.re), fabs(z.im));
    real turned = low > REAL(0.41421356237309503) * high ? splat(1) : splat(0);
    real tangent = (low - turned * high) * reciprocal(high + turned * low);
    real angle = turned * (PI / 4) + tangent * arctangent_polynomial(tangent * tangent);
    angle = fabs(z.im) > fabs(z.re) ? PI / 2 - angle : angle;
    return copysign(z.re < 0 ? PI - angle : angle, z.im);
}

// Returns ln(1 + z). What rounding takes from |1 + z|^2 is put back, so that a small z keeps its digits.
FUNCTION Complex complex_log_one_plus(Complex z) {
    real excess = z.re * (2 + z.re) + z.im * z.im, square = 1 + excess;
    real log_square = log_of_ratio(square, splat(1)) + (excess - (square - 1)) * reciprocal(square);
    return complex_of(REAL(0.5) * log_square, angle_of(complex_of(1 + z.re, z.im)));
}
