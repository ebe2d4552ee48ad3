// Black-Scholes-Merton prices of European options.
#include "lib/items.h"
#include "lib/normal.h"
#include "lib/option.h"

// `side` is 1 for a call and -1 for a put.
FUNCTION real option_price(real side, real spot, real strike, real expiry, real rate, real dividend, real volatility) {
    Forward f = forward_of(side, spot, strike, expiry, rate, dividend);
    Spread s = spread_of(f.moneyness, volatility * volatility * expiry);

    // asset * gaussian(d1) equals cash * gaussian(d2), so one exponential serves both terms.
    real density = f.asset * gaussian(s.d1);
    real asset_term = times_normal_cdf(f.asset, density, side * s.d1);
    real cash_term = times_normal_cdf(f.cash, density, side * s.d2);
    return s.variance > TINY ? larger(side * (asset_term - cash_term), f.intrinsic) : f.intrinsic;
}

KERNEL black_scholes(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike,
                     INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility,
                     OUTPUT(real) price) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]);
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i]);
    }
}
