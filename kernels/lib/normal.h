// The standard normal distribution N, as N(-|d|) = gaussian(d) * tail_ratio(d).
// The product keeps its relative accuracy far into the tail.
#include "lib/elementary.h"

FUNCTION real gaussian(real d) { return exp_of_product(d, REAL(-0.5) * d); }

FUNCTION real tail_ratio(real d) {
    real t = reciprocal(4 + fabs(d));
    return t * tail_polynomial(8 * t - 1);
}

// Returns amount * N(d), given density = amount * gaussian(d).
FUNCTION real times_normal_cdf(real amount, real density, real d) {
    real tail = density * tail_ratio(d);
    return d > 0 ? amount - tail : tail;
}
