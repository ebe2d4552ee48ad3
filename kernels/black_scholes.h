// Black-Scholes-Merton prices of European options.
#include "lib/items.h"
#include "lib/normal.h"

// `side` is 1 for a call and -1 for a put.
FUNCTION real option_price(real side, real spot, real strike, real expiry, real rate, real dividend, real volatility) {
    real asset = spot * exp_of_product(-dividend, expiry);
    real cash = strike * exp_of_product(-rate, expiry);
    real intrinsic = larger(side * (asset - cash), (real)0);

    real variance = larger(volatility * volatility * expiry, (real)TINY);
    real per_deviation = inverse_root(variance);
    real moneyness = log_of_ratio(spot, strike) + (rate - dividend) * expiry;
    real d1 = (moneyness + REAL(0.5) * variance) * per_deviation;
    real d2 = (moneyness - REAL(0.5) * variance) * per_deviation;

    // asset * gaussian(d1) equals cash * gaussian(d2), so one exponential serves both terms.
    real density = asset * gaussian(d1);
    real price = side * (times_normal_cdf(asset, density, side * d1) - times_normal_cdf(cash, density, side * d2));
    return variance > TINY ? larger(price, intrinsic) : intrinsic;
}

KERNEL black_scholes(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike,
                     INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility,
                     OUTPUT(real) price) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = 1 - 2 * to_real(to_signed_word(type[i]));
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i]);
    }
}
