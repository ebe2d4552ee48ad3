// The volatility at which the Black-Scholes-Merton formula gives a price.
//
// Let x = |ln(asset / cash)|, and let the deviation s be volatility sqrt(expiry). As a share of its upper bound, the
// time value is c(s) = N(d1) - e^x N(d2), where d1 = s/2 - x/s and d2 = d1 - s. c rises from 0 to 1, with slope N'(d1).
#include "lib/items.h"
#include "lib/normal.h"
#include "lib/option.h"

enum { OK, BELOW_INTRINSIC, ABOVE_MAXIMUM, NO_TIME_VALUE };

// Each of Halley's steps triples the number of correct digits.
#define HALLEY_STEPS (FP64 ? 3 : 2)

// Solves 2 N(d) - 1 = y for d, to within 0.3%, given both y and 1 - y^2 (Winitzki, 2008).
FUNCTION real rough_quantile(real y, real one_less_square) {
    real l = -log_of_ratio(one_less_square, splat(1));
    real b = REAL(4.330747) - REAL(0.5) * l;
    real far = root(larger(2 * (root(b * b + REAL(6.802721) * l) - b), splat(TINY)));
    return fabs(y) < REAL(0.1) ? REAL(1.2533141) * y : copysign(far, y);
}

// A first guess at s, near the lower bound L3 of Choi, Huh and Su, "Tighter bounds for implied volatility" (2023).
// `rest` is 1 - c.
FUNCTION real first_guess(real x, real c, real rest) {
    real m = exp_less_one(x), per_sum = reciprocal(2 * c + m);
    real below = c * (c + 1 + m) * per_sum, above = rest * (c + m) * per_sum;
    real d1 = rough_quantile((2 * c * c - m * (rest - c)) * per_sum, 4 * below * above);
    real width = fabs(d1) + root(d1 * d1 + 2 * x + TINY);
    return d1 < 0 ? 2 * x * reciprocal(width) : width;
}

// Solves for s by Halley's method, on the log of c, or of 1 - c if that is smaller. Both logs are concave.
FUNCTION real deviation_of(real x, real c, real rest) {
    real s = first_guess(x, c, rest);
    real sign = c < rest ? splat(1) : splat(-1), target = smaller(c, rest);
    for (int step = 0; step < HALLEY_STEPS; step++) {
        real per_s = reciprocal(s);
        real d1 = REAL(0.5) * s - x * per_s, d2 = d1 - s;
        real density = gaussian(d1);
        real value = times_normal_cdf(splat(1), density, sign * d1) - sign * density * tail_ratio(d2);
        value = larger(value, splat(TINY));
        real slope = sign * REAL(0.3989422804014327) * density;
        // Newton's step is -gap value / slope.
        // The ratio of the log's second derivative to its first is bend - slope / value.
        real gap = log_of_ratio(value, target), bend = d1 * d2 * per_s;
        real divisor = sign * (slope + REAL(0.5) * gap * (slope - bend * value));
        s -= sign * gap * value * reciprocal(larger(divisor, REAL(0.25) * sign * slope));
    }
    return s;
}

KERNEL implied_vol(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike,
                   INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend, INPUT(real) price,
                   OUTPUT(real) implied_volatility, OUTPUT(code) outcome) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]);
        Forward f = forward_of(side, spot[i], strike[i], expiry[i], rate[i], dividend[i]);
        real rounding = 4 * EPSILON * (larger(spot[i], f.asset) + larger(strike[i], f.cash));
        real time_value = price[i] - f.intrinsic;
        real headroom = expiry[i] > 0 ? (side > 0 ? f.asset : f.cash) - price[i] : splat(0);

        // Any large volatility gives a price that is within rounding of the maximum.
        real status = headroom > REAL(0.5) * rounding ? splat(OK) : splat(ABOVE_MAXIMUM);
        status = time_value > rounding ? status : splat(NO_TIME_VALUE);
        status = time_value < -rounding ? splat(BELOW_INTRINSIC) : status;

        real per_bound = reciprocal(time_value + headroom);
        real deviation = deviation_of(fabs(f.moneyness), time_value * per_bound, headroom * per_bound);
        implied_volatility[i] = status == splat(OK) ? deviation * inverse_root(expiry[i]) : NOT_A_NUMBER;
        outcome[i] = to_code(status);
    }
}
