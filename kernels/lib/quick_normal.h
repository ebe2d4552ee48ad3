// The normal distribution for a sum of many prices, which needs N only to an absolute epsilon.
// lib/normal.h keeps the far tail's digits too, at the cost of longer polynomials.
#include "lib/quick_exp.h"
#include "lib/quick_polynomials.h"

// quick_price() is spot N(d1) - cash N(d2). It assumes that spot e^(-d1^2/2) = cash e^(-d2^2/2), as in Black-Scholes.
#if HAS_EXP2
FUNCTION real quick_cdf(real d) {
    real tail = hardware_exp2(log_tail_polynomial(fabs(d)));
    return d > 0 ? 1 - tail : tail;
}

FUNCTION real quick_price(real spot, real cash, real d1, real d2) { return spot * quick_cdf(d1) - cash * quick_cdf(d2); }
#else
FUNCTION real times_quick_cdf(real amount, real density, real d) {
    real t = reciprocal(4 + fabs(d)), tail = density * t * short_tail_polynomial(8 * t - 1);
    return d > 0 ? amount - tail : tail;
}

FUNCTION real quick_price(real spot, real cash, real d1, real d2) {
    real density = spot * exp_of_product(d1, REAL(-0.5) * d1);
    return times_quick_cdf(spot, density, d1) - times_quick_cdf(cash, density, d2);
}
#endif
