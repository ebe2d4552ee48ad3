// Black-Scholes-Merton prices of European options.
#include "lib/normal.h"
#include "lib/option.h"
#include "lib/pairs.h"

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

KERNEL black_scholes(uint64 first, uint32 count, INPUT(Codes) type, INPUT(Reals) spot, INPUT(Reals) strike,
                     INPUT(Reals) expiry, INPUT(Reals) rate, INPUT(Reals) dividend, INPUT(Reals) volatility,
                     OUTPUT(Reals) price) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < RUNS_PER_THREAD; turn++) {
        uint32 i = run_index(turn);
        Codes types = type[i];
        Reals s = spot[i], k = strike[i], t = expiry[i], r = rate[i], q = dividend[i], sigma = volatility[i], prices;
#pragma unroll
        for (uint32 n = 0; n < RUN; n++) {
            prices.of[n] = option_price(side_of(types.of[n]), s.of[n], k.of[n], t.of[n], r.of[n], q.of[n], sigma.of[n]);
        }
        price[i] = prices;
    }
}
