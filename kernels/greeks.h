// Black-Scholes-Merton prices and their sensitivities.
#include "lib/items.h"
#include "lib/normal.h"
#include "lib/option.h"

KERNEL greeks(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike, INPUT(real) expiry,
              INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility, OUTPUT(real) price, OUTPUT(real) delta,
              OUTPUT(real) gamma, OUTPUT(real) vega, OUTPUT(real) theta, OUTPUT(real) rho) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]), years = expiry[i], sigma = volatility[i];
        Forward f = forward_of(side, spot[i], strike[i], years, rate[i], dividend[i]);
        Spread s = spread_of(f.moneyness, sigma * sigma * years);

        real density = gaussian(s.d1);
        real asset_share = side * times_normal_cdf(splat(1), density, side * s.d1);
        real cash_term = side * f.cash * times_normal_cdf(splat(1), gaussian(s.d2), side * s.d2);
        real asset_term = f.asset * asset_share;
        // This is N'(d1) / (volatility sqrt(expiry)), or 0 if there is no variance.
        real curvature = s.variance > TINY ? REAL(0.3989422804014327) * density * s.per_deviation : splat(0);

        price[i] = s.variance > TINY ? larger(asset_term - cash_term, f.intrinsic) : f.intrinsic;
        delta[i] = f.dividend_discount * asset_share;
        gamma[i] = f.dividend_discount * curvature * reciprocal(spot[i]);
        vega[i] = f.asset * REAL(0.3989422804014327) * density * years * inverse_root(larger(years, splat(TINY)));
        theta[i] = dividend[i] * asset_term - rate[i] * cash_term - REAL(0.5) * f.asset * curvature * sigma * sigma;
        rho[i] = years * cash_term;
    }
}
