// Black-Scholes-Merton prices and their sensitivities.
#include "lib/normal.h"
#include "lib/option.h"
#include "lib/pairs.h"

typedef struct { real price, delta, gamma, vega, theta, rho; } Greeks;

// `side` is 1 for a call and -1 for a put.
FUNCTION Greeks greeks_of(real side, real spot, real strike, real expiry, real rate, real dividend, real volatility) {
    Forward f = forward_of(side, spot, strike, expiry, rate, dividend);
    Spread s = spread_of(f.moneyness, volatility * volatility * expiry);

    real density = gaussian(s.d1);
    real asset_share = side * times_normal_cdf(splat(1), density, side * s.d1);
    real cash_term = side * f.cash * times_normal_cdf(splat(1), gaussian(s.d2), side * s.d2);
    real asset_term = f.asset * asset_share;
    // This is N'(d1) / (volatility sqrt(expiry)), or 0 if there is no variance.
    real curvature = s.variance > TINY ? REAL(0.3989422804014327) * density * s.per_deviation : splat(0);

    Greeks g;
    g.price = s.variance > TINY ? larger(asset_term - cash_term, f.intrinsic) : f.intrinsic;
    g.delta = f.dividend_discount * asset_share;
    g.gamma = f.dividend_discount * curvature * reciprocal(spot);
    g.vega = f.asset * REAL(0.3989422804014327) * density * expiry * inverse_root(larger(expiry, splat(TINY)));
    g.theta = dividend * asset_term - rate * cash_term - REAL(0.5) * f.asset * curvature * volatility * volatility;
    g.rho = expiry * cash_term;
    return g;
}

KERNEL greeks(uint64 first, uint32 count, INPUT(Codes) type, INPUT(Reals) spot, INPUT(Reals) strike,
              INPUT(Reals) expiry, INPUT(Reals) rate, INPUT(Reals) dividend, INPUT(Reals) volatility,
              OUTPUT(Reals) price, OUTPUT(Reals) delta, OUTPUT(Reals) gamma, OUTPUT(Reals) vega, OUTPUT(Reals) theta,
              OUTPUT(Reals) rho) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < RUNS_PER_THREAD; turn++) {
        uint32 i = run_index(turn);
        Codes types = type[i];
        Reals s = spot[i], k = strike[i], t = expiry[i], r = rate[i], q = dividend[i], sigma = volatility[i];
        Reals prices, deltas, gammas, vegas, thetas, rhos;
#pragma unroll
        for (uint32 n = 0; n < RUN; n++) {
            Greeks g = greeks_of(side_of(types.of[n]), s.of[n], k.of[n], t.of[n], r.of[n], q.of[n], sigma.of[n]);
            prices.of[n] = g.price, deltas.of[n] = g.delta, gammas.of[n] = g.gamma;
            vegas.of[n] = g.vega, thetas.of[n] = g.theta, rhos.of[n] = g.rho;
        }
        price[i] = prices, delta[i] = deltas, gamma[i] = gammas, vega[i] = vegas, theta[i] = thetas, rho[i] = rhos;
    }
}
