// A Bermudan option under geometric Brownian motion: store the paths, then walk back with lib/regression.h.
#include "lib/one_asset.h"
#include "lib/regression.h"

// `side` is 1 for a call and -1 for a put. The drifts are multiplied out, as in monte_carlo.h.
KERNEL simulate(uint64 seed, uint32 steps, uint32 row, scalar side, scalar spot, scalar strike, scalar expiry,
                scalar rate, scalar dividend, scalar volatility, OUTPUT(real) values) {
    scalar dt = expiry / steps, moneyness = spot / strike;
    scalar drift = (rate - dividend - REAL(0.5) * volatility * volatility) * dt, diffusion = volatility * sqrt(dt);
    real draws[WALKERS];
    for (uint32 n = 0; n < WALKERS; n++) draws[n] = 0;
    for (uint32 done = 0; done < steps; done += 4) {
        for (uint32 n = 0; n < WALKERS; n++) {
            uint32 i = walker_index(group_index(), n);
            Normals z = draw_from_stream(seed, 0, item_position(i), done / 4, 0);
            real four[4] = {z.z0, z.z1, z.z2, z.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                draws[n] += four[k];
                real growth = exp_of_product(drift * (done + k + 1) + diffusion * draws[n], (real)1);
                if (done + k < steps) values[(uint64)(done + k) * row + i] = side * (moneyness * growth - 1);
            }
        }
    }
}

KERNEL average(uint32 count, scalar strike, INPUT(real) payoff, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = payoff[item_index(turn)];
    store_moments(values, count, strike, scratch, moments);
}
