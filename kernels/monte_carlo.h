// Monte Carlo price of a European option under geometric Brownian motion, one path an item.
#include "lib/items.h"
#include "lib/moments.h"
#include "lib/random.h"

// The sum of one path's draws, a draw for each step.
FUNCTION real sum_of_draws(uint64 seed, uint64 first, word position, uint32 steps) {
    real sum = 0;
    UNROLL_DRAWS
    for (uint32 block = 0; block < steps / 4; block++) {
        Normals z = draw_normals(seed, first, position, block);
        sum = sum + z.z0 + z.z1 + z.z2 + z.z3;
    }
    if (steps % 4 > 0) {
        Normals z = draw_normals(seed, first, position, steps / 4);
        sum += z.z0;
        if (steps % 4 > 1) sum += z.z1;
        if (steps % 4 > 2) sum += z.z2;
    }
    return sum;
}

// `side` is 1 for a call and -1 for a put.
KERNEL monte_carlo(uint64 first, uint32 count, uint64 seed, uint32 steps, scalar side, scalar spot, scalar strike,
                   scalar expiry, scalar rate, scalar dividend, scalar volatility, OUTPUT(real) payoff,
                   OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    // The steps' drifts are added at once, with the discount: one at a time, their roundings would all lean one way.
    scalar drift = -(dividend + REAL(0.5) * volatility * volatility) * expiry;
    scalar diffusion = volatility * sqrt(expiry / steps);
    real cash = strike * exp_of_product((real)-rate, (real)expiry);

    real payoffs[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real log_return = drift + diffusion * sum_of_draws(seed, first, item_position(i), steps);
        real asset = spot * exp_of_product(log_return, (real)1);
        payoff[i] = payoffs[turn] = larger(side * (asset - cash), (real)0);
    }
    store_moments(payoffs, count, spot + strike, scratch, moments);
}
