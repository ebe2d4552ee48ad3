// The terms that every Black-Scholes-Merton formula starts from.
#include "lib/elementary.h"

// 1 for a call and -1 for a put.
FUNCTION real side_of(code type) { return 1 - 2 * to_real(to_signed_word(type)); }

// `asset` and `cash` are today's values of the underlying and of the strike, both delivered at expiry. `intrinsic` is
// the option's value with no volatility, and `moneyness` is ln(asset / cash).
typedef struct { real dividend_discount, asset, cash, intrinsic, moneyness; } Forward;

FUNCTION Forward forward_of(real side, real spot, real strike, real expiry, real rate, real dividend) {
    Forward f;
    f.dividend_discount = exp_of_product(-dividend, expiry);
    f.asset = spot * f.dividend_discount;
    f.cash = strike * exp_of_product(-rate, expiry);
    f.intrinsic = larger(side * (f.asset - f.cash), splat(0));
    f.moneyness = log_of_ratio(spot, strike) + (rate - dividend) * expiry;
    return f;
}

// `variance` is that of the log of the spot at expiry, or TINY if that is 0. `per_deviation` is 1 / sqrt(variance).
typedef struct { real variance, per_deviation, d1, d2; } Spread;

FUNCTION Spread spread_of(real moneyness, real variance) {
    Spread s;
    s.variance = larger(variance, splat(TINY));
    s.per_deviation = inverse_root(s.variance);
    s.d1 = (moneyness + REAL(0.5) * s.variance) * s.per_deviation;
    s.d2 = (moneyness - REAL(0.5) * s.variance) * s.per_deviation;
    return s;
}
